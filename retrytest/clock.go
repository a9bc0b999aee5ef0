// Package retrytest provides a clock for tests of code that retries.
//
// Put it in the policy, run the code as usual, and ask the clock what happened.
// Hours of backoff pass in microseconds, with no goroutine to drive it.
//
// See https://github.com/retry/retry/blob/main/docs/testing.md.
package retrytest

import (
	"container/heap"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/retry/retry/internal/deadline"
)

var start = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Clock is a retry.Clock that skips every wait. It moves only in After and Sleep,
// so an attempt that blocks on its context never times out. Use Sleep to simulate
// a slow one.
//
// A Clock is safe for concurrent use. Concurrent calls share its time, so their
// waits add up, and each spends the others' budgets. Give them a
// Clock each to keep them apart.
//
// The zero Clock is ready to use, like one from NewClock. Do not copy it.
type Clock struct {
	mu     sync.Mutex
	moved  time.Time // where the last jump landed; zero before the first
	waits  []time.Duration
	limits limits // live ones
}

// NewClock returns a Clock that stands at 2000-01-01 00:00 UTC.
func NewClock() *Clock { return &Clock{} }

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now()
}

func (c *Clock) now() time.Time {
	if c.moved.IsZero() {
		return start
	}
	return c.moved
}

// Elapsed returns how far the clock has moved, in waits and in Sleep.
func (c *Clock) Elapsed() time.Duration { return c.Now().Sub(start) }

// Waits returns the waits so far, in order. A retry with no delay is not a
// wait. A wait during which WarnAfter passes shows as two, if the policy has an
// OnWarn or a Logger.
func (c *Clock) Waits() []time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.waits)
}

// After records a wait of d, moves the clock past it, and returns a channel that
// already holds the time. A d of zero or less is not recorded and moves nothing.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	if d > 0 {
		c.mu.Lock()
		c.waits = append(c.waits, d)
		c.mu.Unlock()
	}
	for d > 0 {
		d -= c.step(d)
	}
	fired := make(chan time.Time, 1)
	fired <- c.Now()
	return fired
}

// Sleep simulates work that takes d, and returns nil. If ctx has ended, or ends at
// a limit on this clock within d, the clock stops there and Sleep returns
// ctx.Err(). Sleep does not show in Waits.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	for d > 0 && ctx.Err() == nil {
		d -= c.step(d)
	}
	return ctx.Err()
}

// step moves the clock by d, or only as far as the next limit, which it then
// ends. It returns how far it moved.
func (c *Clock) step(d time.Duration) time.Duration {
	c.mu.Lock()
	now := c.now()
	if len(c.limits) > 0 {
		d = max(0, min(d, c.limits[0].At().Sub(now)))
	}
	c.moved = now.Add(d)
	var due []*deadline.Context
	for len(c.limits) > 0 && !c.limits[0].At().After(c.moved) {
		due = append(due, heap.Pop(&c.limits).(*limit).Context)
	}
	c.mu.Unlock()

	for _, l := range due {
		l.End(context.DeadlineExceeded)
	}
	return d
}

// WithTimeout returns a context that ends with DeadlineExceeded once the clock
// has moved by d. A policy on this clock treats that as the caller's deadline.
// The context's Deadline method does not show it, so real sockets still work.
func (c *Clock) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	l := &limit{Context: deadline.New(parent, c, d)}

	c.mu.Lock()
	defer c.mu.Unlock()
	heap.Push(&c.limits, l)

	return l.Context, func() {
		if l.Err() == nil {
			l.End(context.Canceled)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if l.index >= 0 {
			heap.Remove(&c.limits, l.index)
		}
	}
}

type limit struct {
	*deadline.Context
	index int // in limits, or -1
}

// limits is a heap.Interface, with the soonest first.
type limits []*limit

func (h limits) Len() int           { return len(h) }
func (h limits) Less(i, j int) bool { return h[i].At().Before(h[j].At()) }

func (h limits) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *limits) Push(l any) {
	l.(*limit).index = len(*h)
	*h = append(*h, l.(*limit))
}

func (h *limits) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	*h, l.index = slices.Delete(*h, last, last+1), -1
	return l
}
