package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/retry/retry"
)

// Limiter decides whether a request is accepted now. If not, it says how soon one would be.
type Limiter func(now time.Duration) (accepted bool, wait time.Duration)

// Quota is the requests a second that an API allows at some time.
type Quota func(now time.Duration) float64

// SteadyQuota never changes.
func SteadyQuota(rate float64) Quota { return func(time.Duration) float64 { return rate } }

// ChangingQuota changes once.
func ChangingQuota(before, after float64, at time.Duration) Quota {
	return func(now time.Duration) float64 {
		if now < at {
			return before
		}
		return after
	}
}

// TokenBucket starts full, and holds the quota of so much time, or at least one request.
func TokenBucket(q Quota, holds time.Duration) Limiter {
	tokens, last := max(1, q(0)*holds.Seconds()), time.Duration(0)
	return func(now time.Duration) (bool, time.Duration) {
		tokens, last = min(tokens+q(now)*(now-last).Seconds(), max(1, q(now)*holds.Seconds())), now
		if tokens < 1 {
			return false, time.Duration((1 - tokens) / q(now) * float64(time.Second))
		}
		tokens--
		return true, 0
	}
}

// FixedWindows counts afresh in each window.
func FixedWindows(q Quota, length time.Duration) Limiter {
	var used float64
	var ends time.Duration
	return func(now time.Duration) (bool, time.Duration) {
		if now >= ends {
			used, ends = 0, now.Truncate(length)+length
		}
		used++
		return used <= q(now)*length.Seconds(), ends - now
	}
}

// SlidingWindow counts the requests of the last so long.
func SlidingWindow(q Quota, length time.Duration) Limiter {
	var accepted []time.Duration
	return func(now time.Duration) (bool, time.Duration) {
		for len(accepted) > 0 && accepted[0] <= now-length {
			accepted = accepted[1:]
		}
		if over := len(accepted) - max(1, int(q(now)*length.Seconds())); over >= 0 {
			return false, accepted[over] + length - now
		}
		accepted = append(accepted, now)
		return true, 0
	}
}

// NoLimit accepts everything.
func NoLimit(time.Duration) (bool, time.Duration) { return true, 0 }

// Closed refuses everything between two times.
func Closed(from, to time.Duration) Limiter {
	return func(now time.Duration) (bool, time.Duration) { return now < from || now >= to, to - now }
}

// Then asks next about the requests that l accepts.
func (l Limiter) Then(next Limiter) Limiter {
	return func(now time.Duration) (bool, time.Duration) {
		if accepted, wait := l(now); !accepted {
			return false, wait
		}
		return next(now)
	}
}

// RandomRefusals refuses a share of requests, whatever their rate.
func RandomRefusals(seed uint64, share float64) Limiter {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(time.Duration) (bool, time.Duration) { return random.Float64() >= share, time.Second }
}

// refusalLatency is short, as a gateway refuses a request before any work is done.
const refusalLatency = 10 * time.Millisecond

// Backlog is workers with no end of calls to make to a rate-limited API. Like a
// Storm it uses package time: run it under testing/synctest.
type Backlog struct {
	Workers     int
	Processes   int // among which the workers are divided; zero means 1
	End         time.Duration
	Limiter     Limiter
	Latency     time.Duration // of an accepted request, give or take a fifth
	RetryAfter  bool          // a refusal says when to come back, in whole seconds
	MaxInFlight int           // if not 0, requests beyond so many are refused
	BadKeys     float64       // the share of calls that are always refused
}

// Usage is what became of a Backlog's requests until its End.
type Usage struct {
	Accepted, Refused Load
	Lost              int // calls that gave up
}

// Run has each worker make one call after another. Each process has its own Retrier.
func (b Backlog) Run(ctx context.Context, seed uint64, newProcess func() Retrier) Usage {
	ctx, stop := context.WithCancel(ctx)
	var u Usage
	var mu sync.Mutex
	began, random := time.Now(), rand.New(rand.NewPCG(seed, 2))
	var inFlight []time.Duration // when each ends
	admit := func(now time.Duration, badKey bool) (bool, time.Duration) {
		if b.MaxInFlight > 0 {
			inFlight = slices.DeleteFunc(inFlight, func(ends time.Duration) bool { return ends <= now })
		}
		if badKey || b.MaxInFlight > 0 && len(inFlight) >= b.MaxInFlight {
			return false, time.Second
		}
		return b.Limiter(now)
	}
	serve := func(badKey bool) (time.Duration, error) {
		mu.Lock()
		defer mu.Unlock()
		now := time.Since(began)
		accepted, wait := admit(now, badKey)
		if accepted {
			u.Accepted.add(now)
			takes := time.Duration(float64(b.Latency) * (0.8 + 0.4*random.Float64()))
			inFlight = append(inFlight, now+takes)
			return takes, nil
		}
		u.Refused.add(now)
		if b.RetryAfter {
			return refusalLatency, retry.WithRetryAfter(ErrOverloaded, (wait + time.Second - 1).Truncate(time.Second))
		}
		return refusalLatency, ErrOverloaded
	}
	newCall := func() func(context.Context) error {
		mu.Lock()
		defer mu.Unlock()
		badKey := b.BadKeys > 0 && random.Float64() < b.BadKeys
		return func(context.Context) error {
			takes, err := serve(badKey)
			time.Sleep(takes)
			return err
		}
	}

	processes := make([]Retrier, max(1, b.Processes))
	for i := range processes {
		processes[i] = newProcess()
	}
	var workers sync.WaitGroup
	for i := range b.Workers {
		workers.Go(func() {
			time.Sleep(time.Duration(i) * time.Microsecond) // so that the seed, and not the scheduler, sets the order
			for ctx.Err() == nil {
				if processes[i%len(processes)](ctx, newCall()) != nil && ctx.Err() == nil {
					mu.Lock()
					u.Lost++
					mu.Unlock()
				}
			}
		})
	}
	time.Sleep(b.End)
	stop()
	workers.Wait()
	return u
}

// RefusedBetween returns the share of requests that were refused between two whole seconds.
func (u Usage) RefusedBetween(from, to time.Duration) float64 {
	refused := u.Refused.Rate(from, to)
	return refused / (refused + u.Accepted.Rate(from, to))
}
