package retryhedge

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultExtra = 0.05
	burst        = 20 // hedges that may be sent ahead of the calls that pay for them
)

// Hedger decides when a call is slow enough for a second copy, and limits how
// many are sent. The zero Hedger is ready to use.
//
// Share one Hedger among calls of one kind, which should take about as long as
// each other. It is safe for concurrent use, owns no goroutine, and has a fixed
// size. Once it is in use, do not copy it or change its fields.
type Hedger struct {
	// Extra is the largest share of calls that may be hedged, from 0 to 1. Hedges
	// may exceed that share by a burst of 20, which is available from the start.
	// Beyond that, a slow call runs without a copy. Zero means 0.05.
	//
	// Keep it above the share of calls that are slow: twice that is a good start.
	Extra float64

	// After is how long a call may run before its copy is sent. Extra still
	// limits how many are.
	//
	// Zero means that the delay is learned: it is the latency that a little under
	// Extra of the last 20/Extra calls exceeded (400 by default), and at least 1 ms.
	// Fast failures do not count. There is no hedge until 5/Extra calls have counted.
	After time.Duration

	calls, hedges, wins atomic.Int64
	latencies           window

	// A token bucket that calls refill. It is brought up to date only when a hedge
	// is due, so that other calls take no lock.
	mu       sync.Mutex
	spent    float64 // tokens missing from the burst
	credited int64   // calls that have refilled it
}

// Stats is what a Hedger has done so far. Fields may be added.
type Stats struct {
	Calls  int64 // of Do
	Hedges int64 // second copies sent
	Wins   int64 // second copies whose success was the result

	// After is the delay in force now, fixed or learned. It is 0 while the Hedger
	// is still learning.
	After time.Duration
}

// Stats returns the Hedger's counts, for metrics. A nil Hedger has none.
func (h *Hedger) Stats() Stats {
	if h == nil {
		return Stats{}
	}
	// Read in this order, Wins <= Hedges <= Calls even while calls are running.
	wins := h.wins.Load()
	hedges := h.hedges.Load()
	return Stats{Calls: h.calls.Load(), Hedges: hedges, Wins: wins, After: h.delay()}
}

func (h *Hedger) extra() float64 { return cmp.Or(h.Extra, defaultExtra) }

// delay returns how long a call runs before its hedge, or 0 for no hedge yet.
func (h *Hedger) delay() time.Duration { return cmp.Or(h.After, h.latencies.delay()) }

// learn records a first copy that ran for so long under ctx, when delay was in
// force. One that was cancelled counts with the time that it had run: all that
// matters is that it was among the slowest.
func (h *Hedger) learn(ctx context.Context, ran, delay time.Duration, err error) {
	if err != nil {
		// A server that refuses at once must not teach that every answer is late.
		// With no delay to compare with, only a copy whose context ended is known to be slow.
		fast := ran < max(delay, minDelay) || delay == 0 && ctx.Err() == nil
		if fast {
			return
		}
	}
	h.latencies.add(ran, h.extra())
}

// takeToken counts a hedge, if one is left.
func (h *Hedger) takeToken() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	calls := h.calls.Load()
	h.spent = max(0, h.spent-float64(calls-h.credited)*h.extra())
	h.credited = calls
	if h.spent+1 > burst {
		return false
	}
	h.spent++
	h.hedges.Add(1)
	return true
}
