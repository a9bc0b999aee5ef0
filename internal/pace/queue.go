package pace

import (
	"container/list"
	"sync"
	"time"

	"github.com/retry/retry/internal/deadline"
)

// Queue holds the attempts that wait for a Pacer, in order. It has no goroutine
// or timer. The head sleeps until its slot and only then takes it, so a waiter
// that leaves wastes none, and a change of rate applies to all who are waiting.
type Queue struct {
	mu      sync.Mutex
	control Controller
	clock   deadline.Clock // the last caller's, as Rate has none of its own

	urgent, others list.List // of *waiter
}

type waiter struct {
	clock deadline.Clock
	wake  chan struct{} // it has become the head, or its slot has moved
	list  *list.List
	place *list.Element // nil once it has left
	aside bool          // it keeps its place, but others may pass until its next poll
}

// enqueue returns a place in the queue, or nil for an attempt that may go at once.
// An urgent one goes ahead of all that are not.
func (q *Queue) enqueue(clock deadline.Clock, urgent bool) *waiter {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := q.tick(clock); q.empty() && q.control.Until(now) <= 0 {
		q.control.Take(now, false)
		return nil
	}
	w := &waiter{clock: clock, wake: make(chan struct{}, 1), list: &q.others}
	if urgent {
		w.list = &q.urgent
	}
	w.place = w.list.PushBack(w)
	return w
}

// poll returns the time until w's slot: deadline.None unless it is the head.
// With 0, w has taken the slot and left.
func (q *Queue) poll(w *waiter) time.Duration {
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
func (q *Queue) stepAside(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	w.aside = true
	q.wakeHead()
}

// leave takes w out of the queue, if it is still there. going says that its
// attempt starts all the same.
func (q *Queue) leave(w *waiter, going bool) {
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
func (q *Queue) record(clock deadline.Clock, ran time.Duration, o Outcome) {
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

func (q *Queue) repeats(clock deadline.Clock, startedAgo time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.control.Repeats(q.tick(clock).Add(-startedAgo))
}

// Rate returns the attempts that may go in a second, or 0.
func (q *Queue) Rate() float64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.control.Rate(q.tick(q.clock))
}

// The methods below need q.mu.

// tick returns the time, after turning off a Pacer that has been idle until then.
func (q *Queue) tick(clock deadline.Clock) (now time.Time) {
	q.clock, now = clock, deadline.Now(clock)
	if q.empty() {
		q.control.Idle(now)
	}
	return now
}

func (q *Queue) empty() bool { return q.urgent.Len()+q.others.Len() == 0 }

func (q *Queue) head() *waiter {
	for _, waiters := range [...]*list.List{&q.urgent, &q.others} {
		for place := waiters.Front(); place != nil; place = place.Next() {
			if w := place.Value.(*waiter); !w.aside {
				return w
			}
		}
	}
	return nil
}

func (q *Queue) remove(w *waiter) {
	wasHead := w == q.head()
	w.list.Remove(w.place)
	if w.place = nil; wasHead {
		q.wakeHead()
	}
}

func (q *Queue) wakeHead() {
	if w := q.head(); w != nil {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// On reports whether attempts are being paced. It takes no lock.
func (q *Queue) On() bool { return q.control.On() }

// Start numbers a first attempt that is made while q is off, without a Client.
func (q *Queue) Start() int64 { return q.control.Start() }

// Succeeded reports that such an attempt has worked. ran is asked only if it matters.
func (q *Queue) Succeeded(ran func() time.Duration) {
	if q.On() {
		q.record(nil, ran(), Outcome{})
	} else {
		q.control.Pass()
	}
}
