package retryhedge

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	minDelay = time.Millisecond // below it, a timer measures the scheduler more than the server

	blocks         = 4
	hedgesPerBlock = 5 // a block is as many calls as earn this many hedges

	// rank is how many calls in a full window should be slow enough to hedge. It is
	// a tenth under the 20 that they earn, so that a token is there when it is needed.
	rank = blocks * hedgesPerBlock * 9 / 10
)

// window learns the delay from the latencies of the last 20/Extra calls.
//
// Whatever Extra is, the quantile wanted is the 18th slowest of them. So the
// window slides a block at a time, and keeps only the 18 slowest of each block:
// the quantile is exact, in a fixed size.
type window struct {
	seen    atomic.Int64
	learned atomic.Int64 // a Duration; 0 until the first block is full

	mu      sync.Mutex
	filling slowest
	full    [blocks]slowest // a ring
	closed  int64           // blocks so far
}

func (w *window) delay() time.Duration { return time.Duration(w.learned.Load()) }

func (w *window) add(latency time.Duration, extra float64) {
	blockSize := int64(min(math.Ceil(hedgesPerBlock/extra), 1<<62))
	endsBlock := w.seen.Add(1)%blockSize == 0
	if latency < minDelay && !endsBlock {
		return // it cannot move the delay, and calls this fast would feel the lock
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.filling.add(latency)
	if endsBlock {
		w.full[w.closed%blocks], w.filling = w.filling, slowest{}
		w.closed++
		// The margin is for a server that takes the same time for most calls. At exactly
		// that time, those would all be hedged, and leave no token for the slow ones.
		q := w.quantile()
		w.learned.Store(int64(max(q+q/32, minDelay)))
	}
}

// quantile returns the latency at rank, or at a part of it while blocks are missing.
func (w *window) quantile() time.Duration {
	all := make([]time.Duration, 0, blocks*rank)
	for i := range w.full {
		all = append(all, w.full[i][:]...)
	}
	slices.Sort(all)
	return all[len(all)-rank*int(min(w.closed, blocks))/blocks]
}

// slowest holds the longest latencies of a block, shortest first.
type slowest [rank]time.Duration

func (s *slowest) add(latency time.Duration) {
	if i, _ := slices.BinarySearch(s[:], latency); i > 0 {
		copy(s[:], s[1:i])
		s[i-1] = latency
	}
}
