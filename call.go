package retry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/steer"
)

// call is the state of one Do, and its methods are the steps of the loop.
type call struct {
	Policy  // by value: a *Policy here would make the caller's Policy escape to the heap
	watch   stopwatch
	episode episode

	attempts int           // in the whole call
	started  time.Duration // when the last attempt began, on the stopwatch
	last     Attempt
	hint     time.Duration // in last.Err

	err   error // for Error.Err: the last failure that said more than that its context had ended
	cause error // why the last attempt's context ended, if it did so before the attempt

	steered  steer.Failure // what retryhttp or retrybatch said of the last failure
	hopeless bool          // err was permanent to this loop
	failed   bool          // some attempt has failed, and was no poll
	turn     turn
	pacing   pacing
}

// attempt runs fn once, and records the result.
func (c *call) attempt(ctx context.Context, fn func(context.Context) error) {
	c.countAttempt()
	if c.hasAttemptHooks() {
		_ = c.try(ctx, func(attemptCtx context.Context) error {
			c.runWithHooks(ctx, attemptCtx, fn)
			return nil
		}, c.started)
	} else {
		c.record(ctx, c.try(ctx, fn, c.started))
	}
}

var errPanicked = errors.New("the operation panicked, or ended its goroutine")

// runWithHooks runs fn and records the result, between the attempt hooks.
func (c *call) runWithHooks(ctx, attemptCtx context.Context, fn func(context.Context) error) {
	if c.BeforeAttempt != nil {
		c.setLast(c.last.Err, c.last.Class, c.last.NotReady)
		if next := c.BeforeAttempt(attemptCtx, c.last); next != nil {
			defer c.dropPreviousFailure(next, attemptCtx)
			attemptCtx = next
		}
	}
	recorded := false
	if c.AfterAttempt != nil {
		defer func() { // with no recover, so that a panic keeps its stack
			if !recorded {
				c.watch.read()
				c.setLast(errPanicked, ClassPermanent, false)
			}
			c.AfterAttempt(attemptCtx, c.last)
		}()
	}
	c.record(ctx, fn(attemptCtx))
	recorded = true
}

func (c *call) countAttempt() {
	c.attempts++
	c.episode.attempts++
	c.started = c.watch.now
}

// record makes c.last the attempt that has just ended with err.
func (c *call) record(ctx context.Context, err error) {
	if err == nil || err == steer.Recovered {
		c.recordSuccess(err == steer.Recovered)
		if c.Pacer != nil {
			c.tellPacer(ctx, false)
		}
		return
	}
	c.watch.read()
	c.steered = steer.Failure{Err: err}
	if s, ok := err.(*steer.Failure); ok {
		c.steered = *s
	}
	if c.steered.NotStarted {
		c.attempts--
	}
	err = inspect.Translate(c.Translate, c.steered.Err)
	c.cause = c.contextCause(ctx)

	f := inspect.OfAttempt(err, c.cause)
	news := c.err == nil || !f.OnlyContextEnd()
	later := f.Deferred != 0 // whatever overrule makes of it
	c.overrule(f)
	if healthy := c.wasHealthy() && !f.Has(recognize.Dial); healthy || f.Progress {
		c.openEpisode(healthy)
	}
	class := c.classify(err, f, inLoop)
	if news {
		c.err, c.hopeless = err, class == ClassPermanent
	}
	c.setLast(err, class, isPoll(f, class))
	c.hint, c.failed = f.RetryAfter, c.failed || !c.last.NotReady
	if c.Throttle != nil {
		c.turn.result = c.resultOf(ctx, f)
	}
	if c.Pacer != nil {
		c.tellPacer(ctx, !later && c.metRateLimit(f))
	}
	if f.Deferred != 0 {
		c.meetLater(f)
	}
}

func (c *call) recordSuccess(refund bool) {
	if c.Logger != nil || c.OnSuccess != nil || c.AfterAttempt != nil || c.hasTurn() { // nobody else wants the time
		c.watch.read()
	}
	if refund {
		c.refundTokens()
	}
	c.setLast(nil, ClassUnknown, false)
	c.turn.result = resultWorked
}

// overrule adds to what an error says what the loop knows about the attempt.
func (c *call) overrule(f *inspect.Info) {
	if c.steered.FromInnerLoop {
		f.Stop, f.NotReady = false, false
	}
	if c.steered.Class != inspect.Unknown {
		f.Mark, f.Deferred = c.steered.Class, 0
	}
	if c.timedOut() {
		f.Mark = cmp.Or(f.Mark, inspect.Transient)
	}
}

// ran returns how long the last attempt took.
func (c *call) ran() time.Duration { return c.watch.now - c.started }

func (c *call) timedOut() bool { return c.AttemptTimeout > 0 && c.ran() >= c.AttemptTimeout }

func (c *call) wasHealthy() bool {
	return c.ResetAfter > 0 && c.ran() >= c.ResetAfter && !c.timedOut() && !c.steered.Unhealthy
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

func (c *call) episodeElapsed() time.Duration { return c.watch.now - c.episode.began }

// openEpisode starts afresh, with the failure at hand as attempt 1.
func (c *call) openEpisode(healthy bool) {
	c.refundTokens()
	// A retry without a scheduled wait was an immediate reconnect. A server that
	// drops each connection after one item must not be answered with a hot loop.
	reconnected := c.attempts > 1 && c.episode.waits == 0
	c.episode = episode{began: c.watch.now, attempts: 1, mustWait: reconnected && !healthy}
}

// plan adds to decide what only a running call has: a context, a Throttle and Shutdown.
func (c *call) plan(ctx context.Context) (time.Duration, Reason) {
	if reason := c.contextEnded(ctx); reason != 0 {
		return 0, reason
	}
	if c.AfterAttempt != nil {
		c.watch.read() // its time counts against the budget
	}
	if c.steered.Reason != 0 {
		return 0, cmp.Or(c.timeLeft(ctx).spent(), Reason(c.steered.Reason))
	}
	h := hint{wait: c.hint}
	if c.steered.Endless {
		h.usualLimit = endlessRetryAfter
	}
	wait, reason := c.decide(&c.episode, &c.last, h, c.timeLeft(ctx))
	if reason == 0 {
		reason = c.takeToken()
	}
	if reason == 0 && c.shuttingDown() { // last, so that it hides no other reason
		c.returnToken()
		return 0, ReasonShutdown
	}
	return wait, reason
}

func (c *call) timeLeft(ctx context.Context) timeLeft {
	elapsed := c.watch.now
	if c.ResetAfter > 0 {
		elapsed = c.episodeElapsed()
	}
	return timeLeft{budget: c.budgetLeft(elapsed), deadline: deadline.Left(ctx, c.Clock)}
}

func (c *call) notifyRetry(ctx context.Context, wait time.Duration) {
	c.logger().retrying(ctx, &c.last, wait)
	if c.OnRetry != nil {
		c.OnRetry(ctx, c.last, wait)
	}
}

// wait lets d pass, with the warning if that falls due, and returns the reason
// why no attempt may follow, if there is one.
func (c *call) wait(ctx context.Context, d time.Duration) Reason {
	if d == 0 && c.OnRetry == nil && !c.hasAttemptHooks() && c.Logger == nil && c.WarnAfter == 0 && c.Budget == 0 {
		return c.contextEnded(ctx) // spare the clock, which is most of the cost of such a retry
	}
	c.watch.read() // hooks and classifiers take time too
	began := c.watch.now
	if reason := c.mayWait(ctx, d); reason != 0 {
		return reason
	}
	if until := c.untilWarning(); until != deadline.None && until <= d {
		c.watch.sleep(ctx, until, nil, c.Shutdown)
		if reason := c.mayWait(ctx, 0); reason != 0 {
			return reason
		}
		c.warn(ctx)
	}
	c.watch.sleep(ctx, d-(c.watch.now-began), nil, c.Shutdown)
	return c.mayWait(ctx, 0)
}

// mayWait returns 0 if an attempt could still start after d.
func (c *call) mayWait(ctx context.Context, d time.Duration) Reason {
	if reason := c.contextEnded(ctx); reason != 0 {
		return reason
	}
	reason := c.timeLeft(ctx).forbids(d)
	if reason == 0 && c.shuttingDown() {
		return ReasonShutdown
	}
	return reason
}

// untilWarning returns the time until the episode's warning, or deadline.None if
// it has been given or has nobody to hear it.
func (c *call) untilWarning() time.Duration {
	if c.WarnAfter == 0 || c.episode.warned || c.OnWarn == nil && c.Logger == nil {
		return deadline.None
	}
	return c.WarnAfter - c.episodeElapsed()
}

func (c *call) warn(ctx context.Context) {
	c.episode.warned = true
	c.last.Elapsed = c.episodeElapsed()
	c.logger().stillFailing(ctx, &c.last)
	if c.OnWarn != nil {
		c.OnWarn(ctx, c.last)
	}
	c.watch.read()
}

func (c *call) succeed(ctx context.Context) {
	c.Throttle.succeeded()
	if c.attempts > 1 {
		c.logger().recovered(ctx, c.attempts, c.watch.now, c.failed)
	}
	if c.OnSuccess != nil {
		c.OnSuccess(ctx, c.last)
	}
}

func (c *call) giveUp(ctx context.Context, reason Reason) error {
	c.rewardFinalResponse()
	c.watch.read()
	if c.contextErr(ctx) != nil {
		c.cause = context.Cause(ctx)
	}
	e := &Error{Name: c.Name, Reason: reason, Attempts: c.attempts, Elapsed: c.watch.now, Err: c.err, cause: c.cause}
	e.interrupted = reason == ReasonCanceled && !c.hopeless
	if e.Err == nil {
		e.Err = c.cause
	}
	if c.steered.RetriedElsewhere {
		return e
	}
	return c.notifyGiveUp(deadline.Detach(ctx), e)
}
