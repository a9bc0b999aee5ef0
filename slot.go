package retry

import (
	"context"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/pace"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/steer"
)

// This file has a call's dealings with its Pacer: it waits for a slot before each
// attempt, and reports the outcome after it.

// pacing is where a call stands with its Pacer.
type pacing struct {
	refused bool  // the last attempt met a rate limit
	repeat  bool  // the running attempt is the retry of such a one, and so is no news
	number  int64 // of the running attempt, among all that share the Pacer
}

// waitForSlot returns when an attempt may start, or the reason why none will.
func (c *call) waitForSlot(ctx context.Context) Reason {
	if c.Pacer == nil || c.attempts == 0 && isReplay(ctx) {
		return 0
	}
	c.pacing.repeat = c.pacing.refused
	if c.Pacer.on() {
		// A retry that came through a Throttle's line goes first. That line moves only as
		// such retries end, so at the back they would hold it up until its waiters gave up.
		if w := c.Pacer.slots.join(c.Clock, c.hasTurn()); w != nil {
			if reason := c.waitInQueue(ctx, w); reason != 0 {
				return reason
			}
		}
		c.watch.read()
		c.pacing.repeat = c.pacing.refused && c.Pacer.slots.repeats(c.Clock, c.ran())
	}
	if !c.pacing.repeat {
		c.pacing.number = c.Pacer.control.Start()
	}
	return 0
}

func (c *call) waitInQueue(ctx context.Context, w *slotWaiter) Reason {
	going := false
	defer func() { c.Pacer.slots.leave(w, going) }() // also if a hook panics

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
		untilSlot, untilWarning := c.Pacer.slots.check(w), deadline.None
		if !first { // a warning tells of a failure
			untilWarning = c.untilWarning()
		}
		left := patience
		if left != deadline.None {
			left -= c.watch.now - joined
		}
		switch {
		case untilSlot == 0, left <= 0:
			going = true
			return 0
		case untilWarning <= 0:
			// The hook may be slow, or make a call that would queue behind this one.
			c.Pacer.slots.stepAside(w)
			c.warn(ctx)
		case untilSlot == deadline.None:
			c.sleepBehindOthers(ctx, min(left, untilWarning), w.wake)
		default:
			c.watch.sleep(ctx, min(untilSlot, left, untilWarning), w.wake, c.Shutdown)
		}
	}
}

// sleepBehindOthers is a sleep that does not move a test's clock. Clock.After may
// jump, and the call would then go out of turn with half of its time spent.
func (c *call) sleepBehindOthers(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	var expired <-chan struct{}
	if d != deadline.None {
		timer, stop := c.withTimeout(context.Background(), d)
		defer stop()
		expired = timer.Done()
	}
	select {
	case <-expired:
	case <-wake:
	case <-c.Shutdown:
	case <-ctx.Done():
	}
	c.watch.read()
}

// tellPacer reports the attempt that has just been recorded.
func (c *call) tellPacer(ctx context.Context, refused bool) {
	if c.attempts == 1 && isReplay(ctx) {
		return
	}
	c.pacing.refused = refused
	if refused || c.Pacer.on() {
		c.watch.read()
		c.Pacer.slots.record(c.Clock, c.ran(), pace.Outcome{Number: c.pacing.number, Refused: refused, RetryAfter: c.hint, Repeat: c.pacing.repeat})
	} else if !c.pacing.repeat {
		c.Pacer.control.Pass()
	}
}

// succeeded is tellPacer for a first attempt that worked outside the loop.
func (p *Pacer) succeeded(start time.Duration) {
	if p.control.On() {
		p.slots.record(nil, time.Since(systemOrigin)-start, pace.Outcome{})
	} else {
		p.control.Pass()
	}
}

// metRateLimit reports whether the last failure says that we ask too often. A server
// that is overloaded for any other reason is down for all, and a Throttle's business.
func (c *call) metRateLimit(f *inspect.Info) bool {
	if c.last.Class != ClassOverloaded || c.steered.FromInnerLoop || f.Has(recognize.DoNotRetry) {
		return false
	}
	return f.Has(recognize.RateLimit) || f.BuiltIn != inspect.Overloaded // then it is the user who says so
}

// heldToRate reports whether the Pacer keeps the coming retry from adding load.
// It does not wait for the Pacer to be sure, as a flood would empty the Throttle by then.
func (c *call) heldToRate() bool { return c.pacing.refused && c.Pacer.control.Flooded() }

func isReplay(ctx context.Context) bool {
	_, ok := ctx.(steer.Replaying)
	return ok
}
