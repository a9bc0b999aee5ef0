package retry

import (
	"context"
	"time"
)

func (c *call) needsToken() bool { return c.Throttle != nil && !c.last.NotReady }

// takeToken pays for a retry that will not wait in the Throttle's line.
func (c *call) takeToken() Reason {
	switch {
	case !c.needsToken() || c.ThrottleWait != 0:
	case !c.Throttle.line.takeNow():
		return ReasonThrottled
	default:
		c.episode.tokens++
	}
	return 0
}

// returnToken undoes takeToken for a retry that will not be made after all.
func (c *call) returnToken() {
	if c.needsToken() && c.ThrottleWait == 0 {
		c.Throttle.refund(1)
		c.episode.tokens--
	}
}

func (c *call) refundTokens() {
	if c.episode.tokens > 0 {
		c.Throttle.refund(c.episode.tokens)
		c.episode.tokens = 0
	}
}

// attemptInTurn is attempt for a retry that must first wait in the Throttle's line.
// It returns the reason why there was no attempt, or 0.
func (c *call) attemptInTurn(ctx context.Context, fn func(context.Context) error) Reason {
	got, reason := c.waitInLine(ctx)
	if reason != 0 {
		return reason
	}
	if got == tokenPermit {
		c.episode.tokens++
	}
	worked := false
	defer func() { // also after a panic, or the retry would count as running for ever
		refunded := got == tokenPermit && c.episode.tokens == 0 // by a new episode
		if c.Throttle.line.finish(worked && !refunded) && got == tokenPermit {
			c.episode.tokens--
		}
	}()
	c.attempt(ctx, fn)
	worked = c.last.Err == nil || c.last.NotReady
	return 0
}

// waitInLine returns the retry's permit, or the reason why it got none.
func (c *call) waitInLine(ctx context.Context) (got permit, _ Reason) {
	line := &c.Throttle.line
	w := line.join(c.Clock)
	if w == nil {
		return tokenPermit, 0
	}
	defer func() {
		if got == noPermit {
			line.leave(w)
		}
	}()
	c.watch.read()
	for joined := c.watch.now; ; {
		switch reason := c.mayWait(ctx, 0); reason {
		case ReasonCanceled, ReasonShutdown:
			return noPermit, reason
		case ReasonDeadline:
			c.cause = context.DeadlineExceeded // the context's own timer may be a moment behind ours
			return noPermit, ReasonThrottled
		case ReasonBudget:
			return noPermit, ReasonThrottled
		}
		var untilProbe time.Duration
		got, untilProbe = line.check(w)
		switch patience := c.ThrottleWait - (c.watch.now - joined); {
		case got != noPermit:
			return got, 0
		case patience <= 0:
			return noPermit, ReasonThrottled
		case c.untilWarning() <= 0:
			c.warn(ctx)
		default:
			c.watch.sleep(ctx, min(patience, untilProbe, c.untilWarning(), c.timeLeft(ctx).least()), w.wake, c.Shutdown)
		}
	}
}
