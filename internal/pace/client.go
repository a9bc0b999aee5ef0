package pace

import (
	"time"

	"github.com/retry/retry/internal/deadline"
)

// Client is where one call stands with a Queue.
type Client struct {
	Queue  *Queue
	Clock  deadline.Clock
	Number int64 // of the last attempt

	waiter   *waiter
	beside   int   // the attempts in flight when the last one started
	skipped  bool  // the last attempt went without a slot
	refusals int   // in a row
	previous int64 // the number of the last of those
	longWait longWait
}

// Enqueue puts an attempt in the queue. It returns a channel that says when to Poll again, and
// how long the attempt may wait, out of the time that is left. It returns nil if the attempt
// may start at once. An urgent one goes ahead of all that are not.
func (c *Client) Enqueue(left time.Duration, urgent, atFront bool) (wake <-chan struct{}, patience time.Duration) {
	q := c.Queue
	q.mu.Lock()
	defer q.mu.Unlock()
	now, waiters, ahead := q.tick(c.Clock), &q.others, q.waiting()
	if urgent {
		waiters, ahead = &q.urgent, q.urgent.Len()
	}
	if atFront {
		ahead -= waiters.Len()
	}
	if due := !q.On() || ahead == 0 && q.untilSlot(now) == 0; due || !q.fits(now, ahead, left) {
		c.start(now, !due)
		return nil, 0
	}
	c.waiter = &waiter{wake: make(chan struct{}, 1), list: waiters}
	if atFront {
		c.waiter.place = waiters.PushFront(c.waiter)
	} else {
		c.waiter.place = waiters.PushBack(c.waiter)
	}
	if left == deadline.None {
		return c.waiter.wake, deadline.None
	}
	return c.waiter.wake, time.Duration(q.patience(left) * float64(time.Second))
}

// Poll returns 0 if the attempt may start, and has left the queue. Otherwise it returns
// the time to sleep, which is deadline.None behind other waiters.
func (c *Client) Poll() time.Duration {
	q := c.Queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.waiter != q.head() {
		return deadline.None
	}
	now := q.tick(c.Clock)
	until := q.untilSlot(now)
	if until == 0 {
		c.start(now, false)
	}
	return until
}

// Skip has an attempt start without a slot, as it can wait no longer.
func (c *Client) Skip() {
	c.Queue.mu.Lock()
	defer c.Queue.mu.Unlock()
	c.start(c.Queue.tick(c.Clock), true)
}

// Leave takes the attempt out of the queue, if it is there.
func (c *Client) Leave() {
	if c.waiter != nil {
		c.Queue.mu.Lock()
		defer c.Queue.mu.Unlock()
		c.leave()
	}
}

// start and leave need the lock.
func (c *Client) start(now float64, skips bool) {
	q := c.Queue
	c.longWait.started(q)
	c.beside, c.skipped = q.control.concurrent.inFlight, skips
	if q.On() {
		q.control.start(now, q.latest.Load(), skips)
	}
	c.Number = q.latest.Add(1)
	c.leave()
}

func (c *Client) leave() {
	if c.waiter != nil {
		c.Queue.remove(c.waiter)
		c.waiter = nil
	}
}

// StartUnpaced is for an attempt that finds the Queue off. A stubborn one takes no number, as its refusal will not count.
func (c *Client) StartUnpaced() {
	c.longWait.started(c.Queue)
	if c.skipped, c.beside = false, 0; !stubborn(c.refusals) {
		c.Number = c.Queue.Number()
	}
}

// Unsent reports that the attempt made no request.
func (c *Client) Unsent() { c.longWait.ended() }

// Passed reports that the attempt was not refused. See [Queue.Passed].
func (c *Client) Passed(served bool, ran time.Duration) {
	c.refusals = 0
	if !served {
		c.longWait.ended()
	}
	c.Queue.Passed(c.Number, served, func() time.Duration { return ran })
}

// Refused reports that the attempt has met a rate limit.
func (c *Client) Refused(ran, retryAfter time.Duration) {
	q := c.Queue
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.tick(c.Clock)
	q.refused(now, refusal{
		number: c.Number, latest: q.latest.Load(), started: now - ran.Seconds(), retryAfter: retryAfter.Seconds(),
		beside: c.beside, inARow: c.refusals, previous: c.previous,
	})
	c.longWait.ended()
	c.refusals, c.previous = c.refusals+1, c.Number
}

// WasRefused reports whether the last attempt met a rate limit.
func (c *Client) WasRefused() bool { return c.refusals > 0 }

// HeldToRate reports whether the retry of a refusal will wait for a slot, and so add no load. It
// does not wait until the Queue is on, as a flood of refusals would empty a Throttle by then.
func (c *Client) HeldToRate(left time.Duration) bool {
	if !c.WasRefused() || c.skipped {
		return false
	}
	q := c.Queue
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.tick(c.Clock)
	return (q.On() || q.streak.refusals >= floodSize) && q.fits(now, q.waiting(), left)
}
