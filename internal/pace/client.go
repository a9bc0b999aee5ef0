package pace

import (
	"time"

	"github.com/retry/retry/internal/deadline"
)

// Client is where one call stands with a Queue.
type Client struct {
	Queue  *Queue
	Clock  deadline.Clock
	Number int64 // of the running attempt, among all that share the Queue

	waiter  *waiter
	refused bool // the last attempt met a rate limit
	repeat  bool // the running attempt is the retry of such a one, and so is no news
}

// Enqueue puts an attempt in the queue, and returns a channel that says when to Poll
// again. It returns nil if the attempt may go at once. An urgent one goes ahead of others.
func (c *Client) Enqueue(urgent bool) (wake <-chan struct{}) {
	if c.waiter = c.Queue.enqueue(c.Clock, urgent); c.waiter == nil {
		return nil
	}
	return c.waiter.wake
}

// Poll returns 0 if the attempt may go, and has left the queue. Otherwise it returns
// the time to sleep, which is deadline.None behind other waiters.
func (c *Client) Poll() time.Duration { return c.Queue.poll(c.waiter) }

// StepAside lets others pass until the next Poll.
func (c *Client) StepAside() { c.Queue.stepAside(c.waiter) }

// Leave takes the attempt out of the queue, if it is there. going says that it starts all the same.
func (c *Client) Leave(going bool) { c.Queue.leave(c.waiter, going) }

// Start notes that an attempt starts, so long after the one before it did.
func (c *Client) Start(sincePrevious time.Duration) {
	if c.repeat = c.refused && (!c.Queue.On() || c.Queue.repeats(c.Clock, sincePrevious)); !c.repeat {
		c.Number = c.Queue.Start()
	}
}

// Report takes in how the attempt has ended.
func (c *Client) Report(refused bool, ran, retryAfter time.Duration) {
	if c.refused = refused; refused || c.Queue.On() {
		c.Queue.record(c.Clock, ran, Outcome{Number: c.Number, Refused: refused, RetryAfter: retryAfter, Repeat: c.repeat})
	} else if !c.repeat {
		c.Queue.control.Pass()
	}
}

// HeldToRate reports whether pacing keeps the coming retry from adding load.
// It does not wait until the Queue is sure, as a flood would empty a Throttle by then.
func (c *Client) HeldToRate() bool { return c.refused && c.Queue.control.Flooded() }
