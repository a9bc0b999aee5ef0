package retry

import (
	"context"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/pace"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/steer"
)

// Pacer keeps the calls that share it within an API's rate limit, without being
// told what the limit is. It does nothing until many calls are refused with a 429
// or the like. Then it spaces out all attempts, first ones too, so that the quota
// is used and few are refused. How it finds the rate may change.
//
// A Pacer never gives up on a call. One that has waited for half of the time left
// by its Budget or deadline goes anyway. That leaves it less time, so the limit
// may still run out.
//
// Use one Pacer for each quota. It is safe for concurrent use, and owns no
// goroutine. The zero Pacer is invalid: use NewPacer. See
// https://github.com/retry/retry/blob/main/docs/ratelimits.md.
type Pacer struct {
	queue pace.Queue
	valid bool
}

// NewPacer returns a Pacer that is off until it meets a rate limit.
func NewPacer() *Pacer { return &Pacer{valid: true} }

// Rate returns how many attempts a second the Pacer lets through now, or 0 while
// it is off. It is for gauges.
func (p *Pacer) Rate() float64 {
	if !p.on() {
		return 0
	}
	return p.queue.Rate()
}

func (p *Pacer) on() bool { return p != nil && p.queue.On() }

// What follows is a call's side: it waits for a slot before each attempt, and reports
// the outcome after it. Package internal/pace finds the rate.

// waitForSlot returns when an attempt may start, or the reason why none will.
func (c *call) waitForSlot(ctx context.Context) Reason {
	if c.Pacer == nil || c.attempts == 0 && isReplay(ctx) {
		return 0
	}
	if c.Pacer.on() {
		// A retry from a Throttle's queue goes first. That queue moves only as such
		// retries end, so at the back they would hold it up until its waiters gave up.
		if wake := c.pacing.Enqueue(c.tokens.FromQueue()); wake != nil {
			if reason := c.waitInPacersQueue(ctx, wake); reason != 0 {
				return reason
			}
		}
		c.watch.read()
	}
	c.pacing.Start(c.ran())
	return 0
}

func (c *call) waitInPacersQueue(ctx context.Context, wake <-chan struct{}) Reason {
	going := false
	defer func() { c.pacing.Leave(going) }() // also if a hook panics

	c.watch.read()
	first, joined, patience := c.attempts == 0, c.watch.now, c.timeLeft(ctx).least()
	if patience != deadline.None {
		patience /= 2
	}
	for {
		reason := c.mayWait(ctx, 0)
		if going = first && reason == ReasonShutdown; going {
			return 0
		}
		if reason != 0 {
			if first {
				c.cause = context.DeadlineExceeded // there is no failure to show; giveUp prefers the context's own cause
			}
			return reason
		}
		untilTurn, untilWarning := c.pacing.Poll(), deadline.None
		if !first { // a warning tells of a failure
			untilWarning = c.untilWarning()
		}
		left := patience
		if left != deadline.None {
			left -= c.watch.now - joined
		}
		switch {
		case untilTurn == 0, left <= 0:
			going = true
			return 0
		case untilWarning <= 0:
			// The hook may be slow, or make a call that would queue behind this one.
			c.pacing.StepAside()
			c.warn(ctx)
		default:
			c.watch.sleepInQueue(ctx, untilTurn, min(left, untilWarning), wake, c.Shutdown)
		}
	}
}

// tellPacer reports the attempt that has just been recorded.
func (c *call) tellPacer(ctx context.Context, refused bool) {
	if c.attempts == 1 && isReplay(ctx) {
		return
	}
	if refused || c.Pacer.on() {
		c.watch.read()
	}
	c.pacing.Report(refused, c.ran(), c.retryAfter)
}

// metRateLimit reports whether the last failure says that we ask too often. A server
// that is overloaded for any other reason is down for all, and a Throttle's business.
func (c *call) metRateLimit(f *inspect.Info) bool {
	if c.last.Class != ClassOverloaded || c.result.FromInnerLoop || f.Has(recognize.DoNotRetry) {
		return false
	}
	return f.Has(recognize.RateLimit) || f.BuiltIn != inspect.Overloaded // then it is the user who says so
}

func isReplay(ctx context.Context) bool {
	_, ok := ctx.(steer.Replaying)
	return ok
}
