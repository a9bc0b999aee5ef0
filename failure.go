package retry

import (
	"cmp"
	"context"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/steer"
	"github.com/retry/retry/internal/throttle"
	"github.com/retry/retry/internal/txscope"
)

// record makes c.last the attempt that has just returned err.
func (c *call) record(ctx context.Context, err error) {
	if c.timed {
		c.watch.read()
	}
	if err = c.unwrap(ctx, err); err == nil {
		c.recordSuccess(ctx)
		return
	}
	c.cause = c.contextCause(ctx)
	info := inspect.OfAttempt(err, c.cause)
	deferred := info.Deferred != 0 // whatever the loop makes of it
	c.classifyFailure(ctx, err, info)
	c.report(ctx, info, deferred)
}

// unwrap returns the attempt's failure as the policy sees it, or nil.
func (c *call) unwrap(ctx context.Context, err error) error {
	c.result = steer.Result{Err: err}
	if r, ok := err.(*steer.Result); ok {
		c.result = *r
	}
	if c.result.Err == nil {
		return nil
	}
	if c.result.NotStarted {
		c.attempts--
	}
	return txscope.Translate(ctx, c.Translate, c.result.Err)
}

// classifyFailure settles the class, and resets the loop if that is due.
func (c *call) classifyFailure(ctx context.Context, err error, f *inspect.Info) {
	news := c.err == nil || !f.OnlyContextEnd()
	c.overrule(ctx, f)
	if healthy := c.wasHealthy() && !f.Has(recognize.Dial); healthy || f.Progress {
		c.openEpisode(healthy)
	}
	class := c.classify(err, f, false)
	if news {
		c.err, c.permanent = err, class == ClassPermanent
	}
	c.setLast(err, class, isPoll(f, class))
	if c.last.NotReady {
		c.recordPoll()
	} else {
		c.failed = true
	}
	if f.OutcomeUnknown && !c.result.FromInnerLoop {
		c.episode.unknown = err
	} else if c.result.EarlierUnknown != nil {
		c.episode.unknown = c.result.EarlierUnknown
	}

	c.retryAfter, c.stop = f.RetryAfter, Reason(c.result.Reason)
	switch {
	case f.Deferred == 0:
	case c.patient():
		c.retryAfter = max(c.retryAfter, minDeferredWait)
	case f.Deferred == inspect.ShutDown && !c.mustStop(f):
		c.stop = cmp.Or(c.stop, ReasonShutdown)
	}
}

func (c *call) recordPoll() {
	c.watch.read() // polling has a time limit under any policy
	if c.episode.polled == 0 {
		c.episode.pollsBegan = c.watch.now
	}
}

// report tells the Throttle and the Pacer what the failure says of the server.
func (c *call) report(ctx context.Context, f *inspect.Info, deferred bool) {
	if c.Throttle != nil {
		c.outcome = c.outcomeOf(ctx, f)
	}
	if c.Pacer != nil {
		c.tellPacer(ctx, !deferred && c.metRateLimit(f), c.wasServed(f))
	}
}

func (c *call) recordSuccess(ctx context.Context) {
	if c.result.Refund {
		c.tokens.Refund()
	}
	c.setLast(nil, ClassUnknown, false)
	c.outcome = throttle.Worked
	if c.Pacer != nil {
		c.tellPacer(ctx, false, true)
	}
}

// overrule adds to what an error says what the loop knows about the attempt.
func (c *call) overrule(ctx context.Context, f *inspect.Info) {
	if c.result.FromInnerLoop {
		f.Stop, f.NotReady = false, false
	}
	if f.Has(recognize.Conflict) && !c.result.OwnTransaction && txscope.Inside(ctx) {
		f.Stop = true // the database may have rolled back the statements before this one
	}
	if c.result.Class != inspect.Unknown {
		f.Mark, f.Deferred = c.result.Class, 0
	}
	if c.timedOut() {
		f.Mark = cmp.Or(f.Mark, inspect.Transient)
	}
}

// ran returns how long the last attempt took.
func (c *call) ran() time.Duration { return c.watch.now - c.started }

func (c *call) timedOut() bool { return c.AttemptTimeout > 0 && c.ran() >= c.AttemptTimeout }

func (c *call) wasHealthy() bool {
	return c.ResetAfter > 0 && c.ran() >= c.ResetAfter && !c.timedOut() && !c.result.Unhealthy
}

// contextCause returns why the last attempt's context ended before it did, or nil.
func (c *call) contextCause(ctx context.Context) error {
	switch {
	case c.contextErr(ctx) != nil:
		return context.Cause(ctx)
	case c.ran() >= c.attemptLimit(c.started), deadline.Left(ctx, c.Clock) <= 0:
		return context.DeadlineExceeded
	}
	return nil
}

func (c *call) setLast(err error, class Class, notReady bool) {
	a := &c.last
	a.Name, a.Number = c.Name, c.episode.attempts
	a.Err, a.Class, a.NotReady = err, class, notReady
	a.Duration, a.Elapsed = c.ran(), c.episodeElapsed()
}

// openEpisode starts afresh, with the failure at hand as attempt 1.
func (c *call) openEpisode(healthy bool) {
	c.tokens.Refund()
	// A retry without a scheduled wait was an immediate reconnect. A server that
	// drops each connection after one item must not be answered with a hot loop.
	reconnected := c.attempts > 1 && c.episode.waits == 0
	c.episode = episode{began: c.watch.now, attempts: 1, mustWait: reconnected && !healthy}
}
