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

// Pacer keeps the calls that share it within an API's rate limit, without being
// told what the limit is. It does nothing until many calls are refused with a 429
// or the like. Then it spaces out all attempts, first ones too, so that the quota
// is used and few are refused. When refusals stop, it is out of the way within
// seconds. How it finds the rate may change.
//
// A Pacer never gives up on a call. One with a Budget or a deadline waits only while
// its attempt can still finish, and otherwise goes at once.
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
	if p == nil {
		return 0
	}
	return p.queue.Rate()
}

func (p *Pacer) on() bool { return p != nil && p.queue.On() }

// What follows is a call's side: it waits for a slot before each attempt, and reports
// the outcome after it. Package internal/pace finds the rate.

// waitForSlot returns when an attempt may start, or the reason why none will.
func (c *call) waitForSlot(ctx context.Context) Reason {
	if _, unpaced := ctx.(steer.Unpaced); !c.Pacer.on() || unpaced && c.attempts == 0 {
		c.pacing.StartUnpaced()
		return 0
	}
	defer c.watch.read()
	defer c.pacing.Leave() // also if a hook panics

	first := c.attempts == 0
	wake, skipAt := c.enqueueForSlot(ctx, false)
	for wake != nil {
		reason := c.mayWait(ctx, 0)
		switch {
		case first && reason == ReasonShutdown: // a first attempt still runs
			c.pacing.Skip()
			return 0
		case first && reason != 0:
			c.cause = context.DeadlineExceeded // there is no failure to show; giveUp prefers the context's own cause
			fallthrough
		case reason != 0:
			return reason
		}
		untilTurn, patience, untilWarning := c.pacing.Poll(), deadline.None, deadline.None
		if skipAt != deadline.None {
			patience = skipAt - c.watch.now
		}
		if !first { // a warning tells of a failure
			untilWarning = c.untilWarning()
		}
		switch {
		case untilTurn == 0:
			return 0
		case patience <= 0:
			c.pacing.Skip()
			return 0
		case untilWarning <= 0:
			c.pacing.Leave() // the hook may be slow, or make a call that would queue behind this one
			c.warn(ctx)
			if reason := c.mayWait(ctx, 0); reason != 0 {
				return reason
			}
			wake, skipAt = c.enqueueForSlot(ctx, true)
		default:
			c.watch.sleepInQueue(ctx, untilTurn, min(patience, untilWarning), wake, c.Shutdown)
		}
	}
	return 0
}

// enqueueForSlot returns nil if the attempt may start. Otherwise skipAt is the time on the
// stopwatch when it must go anyway, or deadline.None.
func (c *call) enqueueForSlot(ctx context.Context, atFront bool) (wake <-chan struct{}, skipAt time.Duration) {
	c.watch.read()
	// A retry from a Throttle's queue goes first. That queue moves only as such
	// retries end, so at the back they would hold it up until its waiters gave up.
	wake, patience := c.pacing.Enqueue(c.timeLeft(ctx).least(), c.tokens.FromQueue(), atFront)
	return wake, c.watch.now + min(patience, deadline.None-c.watch.now)
}

// tellPacer reports the attempt that has just been recorded.
func (c *call) tellPacer(ctx context.Context, refused, served bool) {
	switch {
	case c.result.Unsent:
		c.pacing.Unsent()
	case !refused:
		c.pacing.Passed(served, c.ran())
	case c.retryAfter > min(c.maxRetryAfter(quotaRetryAfter), c.timeLeft(ctx).least()):
		c.pacing.Refused(c.ran(), 0) // the others should not queue for a wait that ends this call
	default:
		c.pacing.Refused(c.ran(), c.retryAfter)
	}
}

// wasServed reports whether the last failure is the server's final answer, or a poll.
func (c *call) wasServed(f *inspect.Info) bool {
	return c.last.NotReady || c.last.Class == ClassPermanent && c.cause == nil && !f.OutcomeUnknown && !f.Has(recognize.Transport)
}

// metRateLimit reports whether the last failure says that we ask too often. A server
// that is overloaded for any other reason is down for all, and a Throttle's business.
func (c *call) metRateLimit(f *inspect.Info) bool {
	return c.last.Class == ClassOverloaded && !c.result.FromInnerLoop && f.IsRateLimit()
}

// forQuota adapts the Retry-After of a refusal to a policy with a Pacer, whose calls
// share a quota that may be an hour's.
func (c *call) forQuota(h retryAfter) retryAfter {
	h.maxSpread = time.Second // late wakers would find each new window used up
	if c.MaxRetryAfter == 0 && h.wait > c.maxRetryAfter(h.defaultMax) && h.wait <= quotaRetryAfter && (c.result.Quota || c.pacing.WorthALongWait()) {
		h.defaultMax = quotaRetryAfter
	}
	return h
}
