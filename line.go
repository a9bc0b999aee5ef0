package retry

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/retry/retry/internal/deadline"
)

// probeAfter is how long a line goes without a token before its head goes without one.
// Tokens come from successes, so a line with no traffic beside it would otherwise never move.
const probeAfter = time.Second

// permit is what lets a retry out of the line.
type permit uint8

const (
	noPermit permit = iota
	tokenPermit
	probePermit
)

// waiter is a retry in line.
type waiter struct {
	clock      Clock
	wake       chan struct{} // it has got a permit, or has become the head
	prev, next *waiter
	permit     permit
}

func (w *waiter) now() time.Time {
	if w.clock == nil {
		return time.Now()
	}
	return w.clock.Now()
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// line is the queue of retries that wait for a token from a bucket. It has no
// goroutine or timer: whoever adds a token hands it on, and the head times the probe.
type line struct {
	tokens bucket

	// A waiter adds to length and then looks for a token. A success adds a token and
	// then looks at length. So one of them sees the other, and no wake-up is lost.
	length atomic.Int64

	mu         sync.Mutex
	head, tail *waiter
	running    int64 // retries that have a permit and have not ended

	// The time without a token is summed over the heads, as each may have its own clock.
	starved   time.Duration // under the heads before this one
	headSince time.Time     // on the head's clock
}

// takeNow takes a token for a retry that will not wait, unless others are waiting.
func (l *line) takeNow() bool { return l.length.Load() == 0 && l.tokens.take() }

// add puts grains in the bucket, and passes any whole tokens on.
func (l *line) add(grains int64) {
	if l.tokens.add(grains) && l.length.Load() > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.serve()
	}
}

// join returns a place in line, or nil for a retry that got a token at once.
func (l *line) join(clock Clock) *waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.takeNow() {
		l.starved = 0
		l.running++
		return nil
	}
	w := &waiter{clock: clock, wake: make(chan struct{}, 1), prev: l.tail}
	if l.tail == nil {
		l.head, l.headSince = w, w.now()
	} else {
		l.tail.next = w
	}
	l.tail = w
	l.length.Add(1)
	l.serve()
	return w
}

// check returns w's permit, or else the time until it may probe: deadline.None
// unless it is the head.
func (l *line) check(w *waiter) (permit, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w != l.head {
		return w.permit, deadline.None
	}
	if until := probeAfter - l.timeStarved(); until > 0 {
		return noPermit, until
	}
	l.admitHead(probePermit)
	return probePermit, 0
}

// leave takes w out of the line. A permit that came too late for it goes to the next.
func (l *line) leave(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.permit == noPermit {
		l.remove(w)
		return
	}
	l.running--
	l.tokens.add(token) // a probe is never late, as the waiter gives itself that permit
	l.serve()
}

// finish ends a retry that had a permit, and puts a token back if passOn says so.
// It asks under the lock, so that the next retry counts as running before another ends.
func (l *line) finish(passOn func(running, waiting int64) bool) (passed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	if passed = passOn(l.running, l.length.Load()); passed {
		l.tokens.add(token)
		l.serve()
	}
	return passed
}

// The methods below need l.mu.

func (l *line) serve() {
	for l.head != nil && l.tokens.take() {
		l.admitHead(tokenPermit)
	}
}

func (l *line) admitHead(p permit) {
	w := l.head
	l.remove(w)
	l.starved = 0
	l.running++
	w.permit = p
	w.signal()
}

func (l *line) timeStarved() time.Duration {
	return l.starved + min(max(0, l.head.now().Sub(l.headSince)), probeAfter)
}

func (l *line) remove(w *waiter) {
	if w == l.head {
		l.starved = min(l.timeStarved(), probeAfter)
		if l.head = w.next; l.head != nil {
			l.headSince = l.head.now()
			l.head.signal()
		}
	} else {
		w.prev.next = w.next
	}
	if w == l.tail {
		l.tail = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.prev, w.next = nil, nil
	l.length.Add(-1)
}
