package throttle

import (
	"container/list"
	"time"

	"github.com/retry/retry/internal/deadline"
)

// probeAfter is how long the queue goes without a token before its head goes without one.
// Tokens come from successes, so a queue with no traffic beside it would otherwise never move.
const probeAfter = time.Second

// admission is what lets a retry go.
type admission uint8

const (
	notAdmitted admission = iota
	withToken
	asProbe
)

// waiter is a retry in the queue.
type waiter struct {
	clock    deadline.Clock
	wake     chan struct{} // it has been admitted, or has become the head
	place    *list.Element
	admitted admission
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// enqueue returns a place in the queue, or nil for a retry that got a token at once.
func (b *Bucket) enqueue(clock deadline.Clock, atFront bool) *waiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.takeUnlessOthersWait() {
		b.starved = 0
		b.running++
		return nil
	}
	w := &waiter{clock: clock, wake: make(chan struct{}, 1)}
	if old := b.head(); old == nil || atFront {
		if old != nil {
			b.starved = b.timeStarved()
		}
		w.place, b.headSince = b.queue.PushFront(w), deadline.Now(clock)
	} else {
		w.place = b.queue.PushBack(w)
	}
	b.waiting.Add(1)
	b.serve()
	return w
}

// poll returns w's admission, or else the time until it may probe: deadline.None
// unless it is the head.
func (b *Bucket) poll(w *waiter) (admission, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case w.admitted != notAdmitted:
	case w != b.head():
		return notAdmitted, deadline.None
	default:
		if until := probeAfter - b.timeStarved(); until > 0 {
			return notAdmitted, until
		}
		b.admitHead(asProbe)
	}
	return w.admitted, 0
}

// leave takes w out of the queue. A token that came too late for it goes to the next.
func (b *Bucket) leave(w *waiter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w.admitted == notAdmitted {
		b.remove(w)
	} else {
		b.finish(true) // a probe is never late, as the waiter admits itself
	}
}

// The methods below need b.mu.

// finish ends an admitted retry, and puts a token back if recycle says so.
func (b *Bucket) finish(recycle bool) {
	if b.running--; recycle {
		b.add(token)
		b.serve()
	}
}

func (b *Bucket) head() *waiter {
	if front := b.queue.Front(); front != nil {
		return front.Value.(*waiter)
	}
	return nil
}

func (b *Bucket) serve() {
	for b.queue.Len() > 0 && b.take() {
		b.admitHead(withToken)
	}
}

func (b *Bucket) admitHead(how admission) {
	w := b.head()
	b.remove(w)
	b.starved = 0
	b.running++
	w.admitted = how
	w.signal()
}

func (b *Bucket) timeStarved() time.Duration {
	return min(b.starved+min(max(0, deadline.Now(b.head().clock).Sub(b.headSince)), probeAfter), probeAfter)
}

func (b *Bucket) remove(w *waiter) {
	wasHead := w == b.head()
	if wasHead {
		b.starved = b.timeStarved()
	}
	b.queue.Remove(w.place)
	b.waiting.Add(-1)
	if next := b.head(); wasHead && next != nil {
		b.headSince = deadline.Now(next.clock)
		next.signal()
	}
}
