package sim

import (
	"database/sql"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// TroubleBegins is when the server of a Storm starts to fail.
	TroubleBegins = 10 * time.Second

	// Blip is the length of a short outage.
	Blip = 5 * time.Second

	refusal = 5 * time.Millisecond // how long a full server takes to say so
)

// ErrNotFound is a final response from a server that works, so its call is not lost.
var ErrNotFound = sql.ErrNoRows

// Server says how long an attempt that starts now takes, and how it ends.
type Server func(now time.Duration) (time.Duration, error)

// Healthy is a server that never fails.
func Healthy(latency time.Duration) Server {
	return func(time.Duration) (time.Duration, error) { return latency, nil }
}

// Down is a server that fails every attempt for length.
func Down(length, latency time.Duration) Server { return Healthy(latency).DownFor(length) }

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

// Shedding is a server that accepts capacity requests a second, in bursts of up to
// a tenth of that, and refuses the rest quickly, at no cost to itself.
func Shedding(capacity int, latency time.Duration) Server {
	gap := time.Second / time.Duration(capacity)
	var free time.Duration
	return func(now time.Duration) (time.Duration, error) {
		if free-now > 100*time.Millisecond {
			return refusal, ErrDown
		}
		free = max(free, now) + gap
		return latency, nil
	}
}

// Pooled is a server that works on so many requests at once, and refuses the rest quickly.
func Pooled(slots int, latency time.Duration) Server {
	free := make([]time.Duration, slots)
	return func(now time.Duration) (time.Duration, error) {
		slot := slices.IndexFunc(free, func(at time.Duration) bool { return at <= now })
		if slot < 0 {
			return refusal, ErrDown
		}
		free[slot] = now + latency
		return latency, nil
	}
}

// Collapsing is a server that does less as more is asked of it. Offered n times
// its capacity over about the last second, it completes 1/n of its capacity.
func Collapsing(seed uint64, capacity int, latency time.Duration) Server {
	random := rand.New(rand.NewPCG(seed, 0))
	var offered float64
	var last time.Duration
	return func(now time.Duration) (time.Duration, error) {
		offered, last = offered*math.Exp(-(now-last).Seconds())+1, now
		if n := offered / float64(capacity); random.Float64()*n*n > 1 {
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

// DownFor returns s with an outage, in which every attempt fails.
func (s Server) DownFor(length time.Duration) Server {
	return func(now time.Duration) (time.Duration, error) {
		takes, err := s(now)
		if now >= TroubleBegins && now < TroubleBegins+length {
			err = ErrDown
		}
		return takes, err
	}
}

// Missing returns s with ErrNotFound in place of a share of its successes.
func (s Server) Missing(seed uint64, share float64) Server {
	random := rand.New(rand.NewPCG(seed, 2))
	return func(now time.Duration) (time.Duration, error) {
		takes, err := s(now)
		if err == nil && random.Float64() < share {
			err = ErrNotFound
		}
		return takes, err
	}
}

// Uneven returns s with latencies that spread log-normally around its own:
// one attempt in twenty takes more than 2.3 times as long.
func (s Server) Uneven(seed uint64) Server {
	random := rand.New(rand.NewPCG(seed, 4))
	return func(now time.Duration) (time.Duration, error) {
		takes, err := s(now)
		return time.Duration(float64(takes) * math.Exp(random.NormFloat64()/2)), err
	}
}

// Plus returns s with latency added to every attempt.
func (s Server) Plus(latency time.Duration) Server {
	return func(now time.Duration) (time.Duration, error) {
		takes, err := s(now)
		return takes + latency, err
	}
}
