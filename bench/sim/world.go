// Package sim runs the real retry.Policy.Do, many calls at once, on a seeded
// virtual clock. It holds the models behind the manual's figures, and knows nothing
// of how a wait is worked out.
package sim

import (
	"container/heap"
	"context"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/deadline"
)

// Seed is the seed of the figures and pictures in the docs.
const Seed = 1

// World is a discrete-event scheduler and a retry.Clock. Its processes are
// coroutines, of which one runs at a time, so the seed decides everything.
type World struct {
	rand    *rand.Rand
	now     time.Duration
	events  events
	serial  int
	running *process
}

type process struct {
	resume  func()
	suspend func(struct{}) bool
}

// NewWorld returns a World at time zero.
func NewWorld(seed uint64) *World {
	return &World{rand: rand.New(rand.NewPCG(seed, 0))}
}

// Adopt returns p with the World's clock and random numbers.
func (w *World) Adopt(p retry.Policy) retry.Policy {
	p.Clock, p.Rand = w, w.rand.Float64
	return p
}

// Go starts fn as a process, once delay has passed.
func (w *World) Go(delay time.Duration, fn func()) {
	w.schedule(delay, func() {
		p := new(process)
		next, _ := iter.Pull(func(yield func(struct{}) bool) {
			p.suspend = yield
			fn()
		})
		p.resume = func() {
			w.running = p
			next()
		}
		p.resume()
	})
}

// Run returns when every process has ended.
func (w *World) Run() {
	for len(w.events) > 0 {
		if e := heap.Pop(&w.events).(*event); !e.cancelled {
			w.now = e.at
			e.happen()
		}
	}
}

// Sleep suspends the calling process for d. No context cuts it short.
func (w *World) Sleep(d time.Duration) {
	w.schedule(d, w.running.resume)
	w.running.suspend(struct{}{})
}

// Elapsed returns the virtual time since the World began.
func (w *World) Elapsed() time.Duration { return w.now }

// Now returns the virtual time.
func (w *World) Now() time.Time { return time.Unix(0, int64(w.now)) }

// After does the waiting itself and returns a channel that is ready: a process
// that blocked on a channel would stop the scheduler with it.
func (w *World) After(d time.Duration) <-chan time.Time {
	w.Sleep(d)
	fired := make(chan time.Time, 1)
	fired <- w.Now()
	return fired
}

// WithTimeout returns a context that ends after d of virtual time. A standard
// context would tell the policy so from another goroutine, at no fixed moment.
func (w *World) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx := deadline.New(parent, w, d)
	expiry := w.schedule(d, func() { ctx.End(context.DeadlineExceeded) })
	return ctx, func() {
		expiry.cancelled = true
		ctx.End(context.Canceled)
	}
}

func (w *World) schedule(delay time.Duration, happen func()) *event {
	w.serial++
	e := &event{at: w.now + delay, serial: w.serial, happen: happen}
	heap.Push(&w.events, e)
	return e
}

type event struct {
	at        time.Duration
	serial    int // orders events at the same time
	happen    func()
	cancelled bool
}

// events is a heap with the earliest first.
type events []*event

func (q events) Len() int      { return len(q) }
func (q events) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *events) Push(e any)   { *q = append(*q, e.(*event)) }

func (q events) Less(i, j int) bool {
	if q[i].at != q[j].at {
		return q[i].at < q[j].at
	}
	return q[i].serial < q[j].serial
}

func (q *events) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
