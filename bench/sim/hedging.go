package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Hedging is a steady load on a server whose copies of a call take 8 to 12 ms,
// except for one in a hundred that takes 1 s. From SlowFrom until SlowUntil,
// every copy takes ten times as long. Load does not slow this server, so a
// library that adds much of it looks better here than it would in service.
//
// Hedging libraries race goroutines on the system clock, so this model does not
// use a World. Run it inside testing/synctest.
type Hedging struct {
	SlowFrom, SlowUntil, End time.Duration
}

// HedgingRate is the calls offered each second.
const HedgingRate = 500

// Hedge makes one call, in which it may run send more than once.
type Hedge func(ctx context.Context, send func(context.Context) error) error

// HedgedCall is what became of one call.
type HedgedCall struct {
	Latency time.Duration
	Copies  int
	Err     error
}

// HedgedCalls are calls in the order in which they started.
type HedgedCalls []HedgedCall

// Run offers the load through hedge. The seed fixes how long each copy of each
// call takes, so all libraries meet the same server.
func (h Hedging) Run(ctx context.Context, seed uint64, hedge Hedge) HedgedCalls {
	random := rand.New(rand.NewPCG(seed, 0))
	calls := make(HedgedCalls, callsIn(h.End))
	began := time.Now()
	var running sync.WaitGroup
	for i := range calls {
		takes := [2]time.Duration{copyLatency(random), copyLatency(random)}
		running.Go(func() {
			var copies atomic.Int32
			start := time.Now()
			err := hedge(ctx, func(ctx context.Context) error {
				return h.serve(ctx, time.Since(began), takes[copies.Add(1)-1])
			})
			calls[i] = HedgedCall{Latency: time.Since(start), Copies: int(copies.Load()), Err: err}
		})
		time.Sleep(time.Second / HedgingRate)
	}
	running.Wait()
	return calls
}

func copyLatency(random *rand.Rand) time.Duration {
	if random.IntN(100) == 0 {
		return time.Second
	}
	return 8*time.Millisecond + time.Duration(random.Int64N(int64(4*time.Millisecond)))
}

func (h Hedging) serve(ctx context.Context, now, takes time.Duration) error {
	if now >= h.SlowFrom && now < h.SlowUntil {
		takes *= 10
	}
	select {
	case <-time.After(takes):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func callsIn(d time.Duration) int { return int(d * HedgingRate / time.Second) }

// Between returns the calls that started in a span of time.
func (calls HedgedCalls) Between(from, until time.Duration) HedgedCalls {
	return calls[callsIn(from):callsIn(until)]
}

// Extra returns the second copies as a share of the calls.
func (calls HedgedCalls) Extra() float64 {
	extra := 0
	for _, c := range calls {
		extra += c.Copies - 1
	}
	return float64(extra) / float64(len(calls))
}

// Latencies returns how long the calls took, shortest first.
func (calls HedgedCalls) Latencies() []time.Duration {
	latencies := make([]time.Duration, len(calls))
	for i, c := range calls {
		latencies[i] = c.Latency
	}
	slices.Sort(latencies)
	return latencies
}

// P999 returns the 99.9th percentile of latency.
func (calls HedgedCalls) P999() time.Duration { return calls.Latencies()[len(calls)*999/1000] }
