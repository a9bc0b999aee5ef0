package pace

import (
	"cmp"
	"container/list"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retry/retry/internal/deadline"
)

const (
	// After quietAttempts with no refusal, attempts are not numbered until the next
	// one. So cores do not contend for the count where there is no limit.
	quietAttempts = 1 << 16

	// longestStep bounds a clock's gain over another, which may be decades.
	longestStep = 24 * time.Hour

	// A call waits for at most waitShare of its time, less reserveTime and reserveAttempts times
	// the latency. A smaller reserve means fewer refusals, and more attempts that are cut off.
	waitShare, reserveTime, reserveAttempts = 0.9, 2, 3

	// latencyFade is what an attempt leaves of a slower one before it.
	latencyFade = 0.9
)

// Queue is the state that calls share: the controller, and the attempts that wait for
// it, in order. It has no goroutine or timer. The head sleeps until its slot and only then
// takes it, so a waiter that leaves wastes none, and a change of rate applies to all.
// The zero Queue is off.
type Queue struct {
	// These need no lock, and are all that an attempt touches unless it is paced or refused.
	on              atomic.Bool
	latest          atomic.Int64 // the number of the last attempt to start
	latestAtRefusal atomic.Int64
	drought         atomic.Pointer[drought] // nil once an attempt was served

	mu      sync.Mutex
	streak  streak     // while it is off
	control controller // while it is on
	latency float64    // of the slower attempts that were accepted while it is on

	clock   deadline.Clock // the last caller's, as Rate has none of its own
	reading time.Time      // the last of any clock
	now     float64        // in seconds

	urgent, others list.List // of *waiter
}

type waiter struct {
	wake  chan struct{} // it has become the head, or its slot has moved
	list  *list.List
	place *list.Element
}

// On reports whether attempts are being paced.
func (q *Queue) On() bool { return q.on.Load() }

// Rate returns the attempts that may start in a second, or 0 while q is off.
func (q *Queue) Rate() float64 {
	if !q.On() {
		return 0
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := q.tick(q.clock); q.On() {
		return 1 / q.control.gap(now)
	}
	return 0
}

// Number numbers an attempt that starts while q is off.
func (q *Queue) Number() int64 {
	if n := q.latest.Load(); n-q.latestAtRefusal.Load() >= quietAttempts {
		return n
	}
	return q.latest.Add(1)
}

// Passed reports an attempt that was not refused, and whether the server did its work or
// gave a final answer. ran is asked only if it matters.
func (q *Queue) Passed(number int64, served bool, ran func() time.Duration) {
	if served && q.drought.Load() != nil {
		q.drought.Store(nil)
	}
	if !q.On() {
		return
	}
	took := ran()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.latency = max(took.Seconds(), latencyFade*q.latency)
	defer q.wakeHeadIfSooner(q.untilSlot(q.now))
	q.control.passed(number, served)
}

// The methods below need q.mu.

// tick returns the time, after turning q off if that is due. Calls may have clocks of their
// own, so time advances by each reading's gain over the last, and a step back counts as 0.
func (q *Queue) tick(clock deadline.Clock) float64 {
	reading := deadline.Now(clock)
	if !q.reading.IsZero() {
		q.now += min(max(0, reading.Sub(q.reading)), longestStep).Seconds()
	}
	q.clock, q.reading = clock, reading
	if q.On() && q.control.age(q.now) >= offAge {
		q.turnOff()
	}
	return q.now
}

func (q *Queue) turnOff() {
	q.on.Store(false)
	q.streak, q.latency = streak{}, 0
	q.wakeHead()
}

func (q *Queue) refused(now float64, r refusal) {
	q.latestAtRefusal.Store(r.latest)
	switch d := q.drought.Load(); {
	case q.On():
		defer q.wakeHeadIfSooner(q.untilSlot(now))
		if inVain := q.control.refused(now, r); inVain {
			q.currentDrought().outlastedPause = true
			q.turnOff()
		}
	case stubborn(r.inARow), d != nil && d.outlastedPause:
	case q.streak.add(now, r):
		q.on.Store(true)
		r.latest = q.latest.Load() // until now, attempts started without the lock
		q.control = turnOn(now, &q.streak, r)
	}
}

// untilSlot returns the time until the next slot, which is due at 0.
func (q *Queue) untilSlot(now float64) time.Duration {
	if !q.On() {
		return 0
	}
	return max(0, time.Duration(math.Round(q.control.until(now, q.latest.Load())*1e6))*time.Microsecond)
}

// patience returns how long a call with so much time left may wait.
func (q *Queue) patience(left time.Duration) float64 {
	if left == deadline.None {
		return math.Inf(1)
	}
	return waitShare*left.Seconds() - reserveTime - reserveAttempts*q.latency
}

// fits reports whether a slot would come within the patience of a call behind so many others.
func (q *Queue) fits(now float64, ahead int, left time.Duration) bool {
	wait := 0.0
	if q.On() {
		wait = q.untilSlot(now).Seconds() + float64(ahead)/q.control.rate(now)
	}
	return wait <= q.patience(left)
}

func (q *Queue) waiting() int { return q.urgent.Len() + q.others.Len() }

func (q *Queue) head() *waiter {
	if front := cmp.Or(q.urgent.Front(), q.others.Front()); front != nil {
		return front.Value.(*waiter)
	}
	return nil
}

func (q *Queue) remove(w *waiter) {
	wasHead := w == q.head()
	if w.list.Remove(w.place); wasHead {
		q.wakeHead()
	}
}

func (q *Queue) wakeHeadIfSooner(before time.Duration) {
	if q.untilSlot(q.now) < before {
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
