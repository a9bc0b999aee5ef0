package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

// Retrier makes one call, retries included.
type Retrier func(context.Context, func(context.Context) error) error

// Processes spreads calls at random over n Retriers that share nothing.
func Processes(seed uint64, n int, build func() Retrier) Retrier {
	processes := make([]Retrier, n)
	for i := range processes {
		processes[i] = build()
	}
	random := Random(seed, 3)
	return func(ctx context.Context, op func(context.Context) error) error {
		return processes[int(random()*float64(n))](ctx, op)
	}
}

// Random returns a source of numbers from 0 up to 1 that goroutines may share.
// Sources of different streams are independent.
func Random(seed, stream uint64) func() float64 {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, stream))
	return func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return random.Float64()
	}
}

// Storm is traffic to a server in trouble. Calls block on each other in a
// Throttle's queue, which a World cannot schedule, and other libraries take no
// clock. So a Storm uses package time: run it under testing/synctest.
type Storm struct {
	Rate    int           // evenly spaced calls a second, until End
	Jobs    int           // calls that start together, when the trouble begins
	Workers int           // callers that make one call after another, until End
	Pause   time.Duration // between a worker's calls

	End      time.Duration
	Deadline time.Duration // of each call; 0 for none
	Server   Server
}

// Damage is what a Storm did.
type Damage struct {
	Storm
	Load  Load // attempts, by when they started
	Calls Load // by when they started
	Lost  Load // calls that got neither a success nor ErrNotFound, by when they started
}

// Run makes the calls, and waits for the last to return.
func (s Storm) Run(ctx context.Context, retrier Retrier) Damage {
	r := &stormRun{damage: Damage{Storm: s}, began: time.Now()}
	call := func() { r.call(ctx, retrier) }
	var callers sync.WaitGroup
	for i := range s.Jobs {
		callers.Go(func() {
			time.Sleep(TroubleBegins + time.Duration(i)) // a nanosecond apart, so that their order is fixed
			call()
		})
	}
	for i := range s.Workers {
		callers.Go(func() {
			time.Sleep((s.Pause + time.Millisecond) * time.Duration(i) / time.Duration(s.Workers))
			for time.Since(r.began) < s.End {
				call()
				time.Sleep(s.Pause)
			}
		})
	}
	for s.Rate > 0 && time.Since(r.began) < s.End {
		callers.Go(call)
		time.Sleep(time.Second / time.Duration(s.Rate))
	}
	callers.Wait()
	return r.damage
}

type stormRun struct {
	began time.Time

	mu     sync.Mutex // also for the Server
	damage Damage
}

func (r *stormRun) call(ctx context.Context, retrier Retrier) {
	if deadline := r.damage.Deadline; deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, deadline)
		defer cancel()
	}
	started := time.Since(r.began)
	err := retrier(ctx, r.attempt)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.damage.Calls.add(started)
	if err != nil && !errors.Is(err, ErrNotFound) {
		r.damage.Lost.add(started)
	}
}

func (r *stormRun) attempt(ctx context.Context) error {
	r.mu.Lock()
	now := time.Since(r.began)
	r.damage.Load.add(now)
	takes, err := r.damage.Server(now)
	r.mu.Unlock()

	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= takes {
		<-ctx.Done()
		return ctx.Err()
	}
	time.Sleep(takes)
	return err
}

// LoadBetween returns the attempts for each new call between two whole seconds.
func (d Damage) LoadBetween(from, to time.Duration) float64 {
	return d.Load.Rate(from, to) / d.Calls.Rate(from, to)
}

// LostBetween returns the share that was lost of the calls made between two whole seconds.
func (d Damage) LostBetween(from, to time.Duration) float64 {
	return d.Lost.Rate(from, to) / d.Calls.Rate(from, to)
}
