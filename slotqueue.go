package retry

import (
	"container/list"
	"sync"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/pace"
)

// slotQueue holds the attempts that wait for a Pacer, in order. It has no goroutine
// or timer. The head sleeps until its slot and only then takes it, so a waiter
// that leaves wastes none, and a change of rate applies to all who are waiting.
type slotQueue struct {
	mu      sync.Mutex
	control *pace.Controller
	clock   Clock // the last caller's, as Rate has none of its own

	urgent, others list.List // of *slotWaiter
}

type slotWaiter struct {
	clock Clock
	wake  chan struct{} // it has become the head, or its slot has moved
	list  *list.List
	place *list.Element // nil once it has left
	aside bool          // it keeps its place, but others may pass until its next check
}

// join returns a place in the queue, or nil for an attempt that may go at once.
// An urgent one goes ahead of all that are not.
func (q *slotQueue) join(clock Clock, urgent bool) *slotWaiter {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := q.tick(clock); q.empty() && q.control.Until(now) <= 0 {
		q.control.Take(now, false)
		return nil
	}
	w := &slotWaiter{clock: clock, wake: make(chan struct{}, 1), list: &q.others}
	if urgent {
		w.list = &q.urgent
	}
	w.place = w.list.PushBack(w)
	return w
}

// check returns the time until w's slot: deadline.None unless it is the head.
// With 0, w has taken the slot and left.
func (q *slotQueue) check(w *slotWaiter) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.aside = false; w != q.head() {
		return deadline.None
	}
	now := q.tick(w.clock)
	if until := q.control.Until(now); until > 0 {
		return until
	}
	q.control.Take(now, true)
	q.remove(w)
	return 0
}

// stepAside lets others pass w while it is busy.
func (q *slotQueue) stepAside(w *slotWaiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	w.aside = true
	q.wakeHead()
}

// leave takes w out of the queue, if it is still there. going says that its
// attempt starts all the same.
func (q *slotQueue) leave(w *slotWaiter, going bool) {
	if w.place == nil { // only w's own goroutine writes it
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if going {
		q.control.Skip(q.tick(w.clock))
	}
	q.remove(w)
}

// record takes in the outcome of an attempt that has just ended.
func (q *slotQueue) record(clock Clock, ran time.Duration, o pace.Outcome) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.tick(clock)
	o.Started = now.Add(-ran)
	before := q.control.Until(now)
	q.control.Record(now, o)
	if q.control.Until(now) < before {
		q.wakeHead()
	}
}

func (q *slotQueue) repeats(clock Clock, startedAgo time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.control.Repeats(q.tick(clock).Add(-startedAgo))
}

func (q *slotQueue) rate() float64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.control.Rate(q.tick(q.clock))
}

// The methods below need q.mu.

// tick returns the time, after turning off a Pacer that has been idle until then.
func (q *slotQueue) tick(clock Clock) (now time.Time) {
	if q.clock = clock; clock == nil {
		now = time.Now()
	} else {
		now = clock.Now()
	}
	if q.empty() {
		q.control.Idle(now)
	}
	return now
}

func (q *slotQueue) empty() bool { return q.urgent.Len()+q.others.Len() == 0 }

func (q *slotQueue) head() *slotWaiter {
	for _, waiters := range [...]*list.List{&q.urgent, &q.others} {
		for place := waiters.Front(); place != nil; place = place.Next() {
			if w := place.Value.(*slotWaiter); !w.aside {
				return w
			}
		}
	}
	return nil
}

func (q *slotQueue) remove(w *slotWaiter) {
	wasHead := w == q.head()
	w.list.Remove(w.place)
	if w.place = nil; wasHead {
		q.wakeHead()
	}
}

func (q *slotQueue) wakeHead() {
	if w := q.head(); w != nil {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}
