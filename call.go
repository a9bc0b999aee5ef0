package retry

import (
	"cmp"
	"context"
	"time"

	"github.com/retry/retry/internal/limit"
	"github.com/retry/retry/internal/steer"
)

// call is the state of one Do, and its methods are the steps of the loop. It
// holds the Policy by value, because a pointer in here would move that to the heap.
type call struct {
	Policy
	episode episode

	last     Attempt
	attempts int // in the whole call
	start    instant
	now      time.Duration // since start, at the last readClock
	started  time.Duration // since start, when the last attempt began
	timer    *time.Timer   // serves every wait on the system clock

	err   error // for Error.Err: the last failure that had something to say
	cause error // why the last attempt's context ended, if it did so before the attempt

	handover, throttled bool // see steer.Failure
}

// record classifies a failure, and opens a new episode if it calls for one.
func (c *call) record(ctx context.Context, err error) (hint time.Duration) {
	c.readClock()
	ran := c.now - c.started

	var steered steer.Failure
	if s, ok := err.(*steer.Failure); ok {
		steered, err = *s, s.Err
	}
	c.handover, c.throttled, c.cause = steered.Handover, steered.Throttled, nil
	if c.contextErr(ctx) != nil {
		c.cause = context.Cause(ctx)
	} else if ran >= c.attemptLimit(c.started) || limit.Left(ctx, c.Clock) <= 0 {
		c.cause = context.DeadlineExceeded
	}

	f := inspect(err, c.cause)
	if c.err == nil || !f.onlyContextEnd() {
		c.err = err
	}
	f.mark = cmp.Or(Class(steered.Class), f.mark)
	cut := c.AttemptTimeout > 0 && ran >= c.AttemptTimeout
	if cut {
		f.mark = cmp.Or(f.mark, ClassTransient)
	}
	if healthy := c.ResetAfter > 0 && ran >= c.ResetAfter && !cut && !f.dial; healthy || f.progress {
		c.openEpisode(healthy)
	}
	c.describe(err, c.classify(err, f))
	return f.hint
}

// describe makes c.last the attempt that has just ended.
func (c *call) describe(err error, class Class) {
	a := &c.last
	a.Name, a.Number = c.Name, c.episode.attempts
	a.Err, a.Class = err, class
	a.Duration, a.Elapsed = c.now-c.started, c.now-c.episode.began
}

// openEpisode starts afresh, with the failure at hand as attempt 1.
func (c *call) openEpisode(healthy bool) {
	if c.Throttle != nil {
		c.Throttle.refund(c.episode.tokens)
	}
	// A retry without a scheduled wait was an immediate reconnect. A server that
	// drops each connection after one item must not be answered with a hot loop.
	reconnected := c.attempts > 1 && c.episode.waits == 0
	c.episode = episode{began: c.now, attempts: 1, mustWait: reconnected && !healthy}
}

// plan adds to decide what only a running call has: a context and a Throttle.
func (c *call) plan(ctx context.Context, hint time.Duration) (time.Duration, Reason) {
	if reason := c.contextEnded(ctx); reason != 0 {
		return 0, reason
	}
	wait, reason := c.decide(&c.episode, &c.last, hint, c.timeLeft(ctx))
	if reason == 0 && c.Throttle != nil {
		if !c.Throttle.take() {
			return 0, ReasonThrottled
		}
		c.episode.tokens++
	}
	return wait, reason
}

// wait lets d pass, with the warning if that falls due, and returns the reason
// why no attempt may follow, if there is one.
func (c *call) wait(ctx context.Context, d time.Duration) Reason {
	if d == 0 && c.OnRetry == nil && c.Logger == nil && c.WarnAfter|c.Budget == 0 {
		return c.contextEnded(ctx) // spare the clock, which is most of the cost of such a retry
	}
	c.readClock() // hooks and classifiers take time too
	began := c.now
	if reason := c.mayWait(ctx, d); reason != 0 {
		return reason
	}
	if until, pending := c.untilWarning(); pending && until <= d {
		c.sleep(ctx, until)
		if reason := c.mayWait(ctx, 0); reason != 0 {
			return reason
		}
		c.tellWarning(ctx)
		c.readClock()
	}
	c.sleep(ctx, d-(c.now-began))
	return c.mayWait(ctx, 0)
}

// mayWait returns 0 if an attempt could still start after d.
func (c *call) mayWait(ctx context.Context, d time.Duration) Reason {
	if reason := c.contextEnded(ctx); reason != 0 {
		return reason
	}
	return c.timeLeft(ctx).forbids(d)
}

func (c *call) giveUp(ctx context.Context, reason Reason) error {
	c.readClock()
	if c.contextErr(ctx) != nil {
		c.cause = context.Cause(ctx)
	}
	if reason == ReasonPermanent && c.throttled {
		reason = ReasonThrottled
	}
	e := &Error{Name: c.Name, Reason: reason, Attempts: c.attempts, Elapsed: c.now, Err: c.err, cause: c.cause}
	if e.Err == nil {
		e.Err = c.cause
	}
	if c.handover {
		return e
	}
	return c.tellGiveUp(limit.Detach(ctx), e)
}
