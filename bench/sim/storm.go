package sim

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// TroubleBegins is when the server of a Storm starts to fail.
	TroubleBegins = 10 * time.Second

	// Blip is the length of a short outage.
	Blip = 5 * time.Second
)

// Retrier makes one call, retries included.
type Retrier func(context.Context, func(context.Context) error) error

// Server says how long an attempt that starts now takes, and how it ends.
type Server func(now time.Duration) (time.Duration, error)

// Storm is steady traffic to a server in trouble. Calls block on each other in
// a Throttle's line, which a World cannot schedule, and other libraries take no
// clock. So a Storm uses package time: run it under testing/synctest.
type Storm struct {
	Rate   int // calls a second
	End    time.Duration
	Server Server
}

// Damage is what a Storm did.
type Damage struct {
	Storm
	Load Load // attempts, by when they started
	Lost Load // calls that gave up, by when they started
}

// Run makes evenly spaced calls until End, and waits for the last to return.
func (s Storm) Run(ctx context.Context, call Retrier) Damage {
	d, began := Damage{Storm: s}, time.Now()
	var mu sync.Mutex
	attempt := func(context.Context) error {
		mu.Lock()
		now := time.Since(began)
		d.Load.add(now)
		takes, err := s.Server(now)
		mu.Unlock()
		time.Sleep(takes)
		return err
	}
	var calls sync.WaitGroup
	for at := time.Duration(0); at < s.End; at = time.Since(began) {
		calls.Go(func() {
			if call(ctx, attempt) != nil {
				mu.Lock()
				defer mu.Unlock()
				d.Lost.add(at)
			}
		})
		time.Sleep(time.Second / time.Duration(s.Rate))
	}
	calls.Wait()
	return d
}

// LoadBetween returns the attempts for each new call between two whole seconds.
func (d Damage) LoadBetween(from, to time.Duration) float64 {
	return d.Load.Rate(from, to) / float64(d.Rate)
}

// LostBetween returns the share that gave up of the calls made between two whole seconds.
func (d Damage) LostBetween(from, to time.Duration) float64 {
	return d.Lost.Rate(from, to) / float64(d.Rate)
}

// Down is a server that fails every attempt for length.
func Down(length, latency time.Duration) Server {
	return func(now time.Duration) (time.Duration, error) {
		if now >= TroubleBegins && now < TroubleBegins+length {
			return latency, ErrDown
		}
		return latency, nil
	}
}

// Flaky is a server that fails a share of all attempts, at random.
func Flaky(seed uint64, share float64, latency time.Duration) Server {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(time.Duration) (time.Duration, error) {
		if random.Float64() < share {
			return latency, ErrDown
		}
		return latency, nil
	}
}

// Stalling is a server that works through a queue, at capacity requests a second,
// and stops for length. A client waits for timeout. The server cannot tell when
// one has left, and does its work all the same.
func Stalling(capacity int, length, timeout time.Duration) Server {
	var free time.Duration
	return func(now time.Duration) (time.Duration, error) {
		if free = max(free, now); free >= TroubleBegins {
			free = max(free, TroubleBegins+length)
		}
		free += time.Second / time.Duration(capacity)
		if free-now > timeout {
			return timeout, ErrDown
		}
		return free - now, nil
	}
}
