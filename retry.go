package retry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/open"
	"github.com/retry/retry/internal/pace"
	"github.com/retry/retry/internal/steer"
	"github.com/retry/retry/internal/throttle"
)

// Do runs fn under the zero Policy. See [Policy.Do].
func Do(ctx context.Context, fn func(context.Context) error) error {
	return Policy{}.Do(ctx, fn)
}

// Do runs fn until it returns nil or the policy gives up. The work must be safe
// to repeat; where a failure leaves that in doubt, return ErrOutcomeUnknown.
//
// Do returns nil if an attempt returned nil, however late. An invalid policy or
// a nil fn gives an error that wraps ErrInvalidPolicy. Any other failure is an
// *Error. No attempt starts once ctx has ended, and Do gives up at once if a
// wait would reach the end of the budget or ctx's deadline.
//
// Do runs fn and the hooks on the calling goroutine, so a limit can stop only an
// fn that watches its context. A panic passes through and is not retried.
//
// With AttemptTimeout, or with Budget and no ResetAfter, fn's context is
// cancelled when fn returns. So return what is still open, such as a response or
// sql.Rows, through [DoValue]. Otherwise fn gets ctx itself, unless BeforeAttempt
// returns another.
func (p Policy) Do(ctx context.Context, fn func(context.Context) error) error {
	return p.do(ctx, fn)
}

// DoValue is [Policy.Do] for an operation with a result. With an error, the
// result is always the zero T.
//
// The result may still be open, as a response, rows, a transaction or a stream is.
// Its attempt's context then lives on until ctx ends or its time limit passes, as
// under http.Client.Timeout. A result is open if it has a method Close, CloseSend,
// Rollback or Wait, is a row to Scan, or has a field Body that is an io.Closer.
func DoValue[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (T, error) {
	var result T
	if fn == nil {
		return result, p.Do(ctx, nil)
	}
	limited := p.attemptLimit(0) != deadline.None
	err := p.do(ctx, func(ctx context.Context) error {
		value, err := fn(ctx)
		if err != nil {
			return err
		}
		if result = value; limited && open.Is(value) {
			return steer.StillOpen
		}
		return nil
	})
	return result, err
}

// do makes the first attempt. Most calls end there, and setting up the loop's
// state would cost them as much as all the rest, so that waits until it is needed.
func (p *Policy) do(ctx context.Context, fn func(context.Context) error) error {
	if err := p.validate(); err != nil {
		return invalid(err)
	}
	if fn == nil {
		return invalid(errors.New("fn is nil"))
	}
	if p.Clock != nil || p.OnSuccess != nil || p.hasAttemptHooks() || p.Pacer.on() || ctx.Err() != nil {
		return p.loop(ctx, fn, instantOn(p.Clock), nil, 0)
	}
	start := time.Since(systemOrigin)
	var number int64
	if p.Pacer != nil {
		number = p.Pacer.queue.Number()
	}
	var err error
	if p.AttemptTimeout == 0 && p.Budget == 0 {
		err = fn(ctx) // as try would, but the call shows in BenchmarkFirstTry
	} else {
		err = p.try(ctx, fn, 0)
	}
	if err != nil {
		return p.loop(ctx, fn, instant{system: start}, err, number)
	}
	p.Throttle.reward()
	if p.Pacer != nil {
		p.Pacer.queue.Passed(number, true, func() time.Duration { return time.Since(systemOrigin) - start })
	}
	return nil
}

// call is the state of one Do, and its methods are the steps of the loop. Those that
// read an attempt's result are in failure.go.
type call struct {
	Policy  // by value: a *Policy here would make the caller's Policy escape to the heap
	watch   stopwatch
	timed   bool // see needsTime
	episode episode
	tokens  throttle.Account
	pacing  pace.Client

	attempts  int   // in the whole call
	failed    bool  // some attempt has failed, and was no poll
	err       error // for Error.Err: the last failure that said more than that its context had ended
	permanent bool  // that was its class

	// The last attempt.
	last       Attempt
	started    time.Duration    // on the stopwatch
	result     steer.Result     // what retryhttp or retrybatch said of it
	cause      error            // why its context ended, if that came before it did
	retryAfter time.Duration    // the wait that it asks for
	stop       Reason           // why the loop must end on it, whatever its class
	outcome    throttle.Outcome // what it shows of the server
}

// episode is the state of one run of failures: from the start of a call, or from a reset.
type episode struct {
	began      time.Duration // since the call began
	attempts   int
	polled     int           // the Number of the last attempt that was a poll
	pollsBegan time.Duration // when the first poll ended, if polled is not 0
	unknown    error         // the last failure whose outcome was unknown
	waits      int           // scheduled ones, so not an immediate reconnect
	previous   time.Duration // the last of those, before any Retry-After
	warned     bool
	mustWait   bool // no immediate reconnect: the retry before this episode was one
}

// loop is the one loop: try, classify, decide, notify, wait. firstErr is the
// failure of the first attempt, or nil if that has yet to be made, and number is
// what the Pacer gave it.
func (p *Policy) loop(ctx context.Context, fn func(context.Context) error, start instant, firstErr error, number int64) error {
	var c call
	c.Policy, c.watch.clock, c.watch.start, c.timed = *p, p.Clock, start, p.needsTime()
	if p.Throttle != nil {
		c.tokens.Bucket = &p.Throttle.bucket
	}
	if p.Pacer != nil {
		c.pacing = pace.Client{Queue: &p.Pacer.queue, Clock: p.Clock, Number: number}
	}
	if firstErr != nil {
		c.countAttempt()
		c.record(ctx, firstErr)
	} else if reason := c.begin(ctx, fn); reason != 0 {
		return c.giveUp(ctx, reason)
	}
	for c.last.Err != nil {
		wait, reason := c.plan(ctx)
		if reason == 0 {
			reason = c.retry(ctx, fn, wait)
		}
		if reason != 0 {
			return c.giveUp(ctx, reason)
		}
	}
	c.succeed(ctx)
	return nil
}

// begin makes the first attempt, or returns the reason why there was none.
func (c *call) begin(ctx context.Context, fn func(context.Context) error) Reason {
	if reason := c.contextEnded(ctx); reason != 0 {
		return reason
	}
	return c.attemptInSlot(ctx, fn)
}

// retry waits and makes the next attempt, or returns the reason why there was none.
func (c *call) retry(ctx context.Context, fn func(context.Context) error, wait time.Duration) Reason {
	if c.Throttle != nil {
		defer c.settleToken(c.attempts) // also after a panic, or the Throttle would count this retry as running for ever
	}
	c.notifyRetry(ctx, wait)
	if reason := c.wait(ctx, wait); reason != 0 {
		return reason
	}
	if c.ThrottleWait != 0 {
		if reason := c.waitForToken(ctx); reason != 0 {
			return reason
		}
	}
	return c.attemptInSlot(ctx, fn)
}

func (c *call) attemptInSlot(ctx context.Context, fn func(context.Context) error) Reason {
	if c.Pacer != nil {
		if reason := c.waitForSlot(ctx); reason != 0 {
			return reason
		}
	}
	c.attempt(ctx, fn)
	return 0
}

// try runs fn once, within the limits on an attempt that starts elapsed into the call.
func (p *Policy) try(ctx context.Context, fn func(context.Context) error, elapsed time.Duration) error {
	if d := p.attemptLimit(elapsed); d != deadline.None {
		return p.tryWithin(ctx, fn, d)
	}
	return fn(ctx)
}

func (p *Policy) tryWithin(ctx context.Context, fn func(context.Context) error, d time.Duration) (err error) {
	ctx, cancel := withTimeout(ctx, p.Clock, d)
	defer func() {
		if err != steer.StillOpen {
			cancel()
		}
	}()
	return fn(ctx)
}

// attempt runs fn once, and records the result.
func (c *call) attempt(ctx context.Context, fn func(context.Context) error) {
	c.countAttempt()
	if c.hasAttemptHooks() {
		_ = c.try(ctx, func(attemptCtx context.Context) error {
			return c.runWithHooks(ctx, attemptCtx, fn)
		}, c.started)
	} else {
		c.record(ctx, c.try(ctx, fn, c.started))
	}
}

// runWithHooks runs fn and records the result, between the attempt hooks.
func (c *call) runWithHooks(ctx, attemptCtx context.Context, fn func(context.Context) error) error {
	if c.BeforeAttempt != nil {
		c.setLast(c.last.Err, c.last.Class, c.last.NotReady)
		if next := c.BeforeAttempt(attemptCtx, c.last); next != nil {
			defer func(before context.Context) {
				if c.last.Err != nil && c.attempts > 1 {
					dropPreviousFailure(next, before)
				}
			}(attemptCtx)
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
	err := fn(attemptCtx)
	c.record(ctx, err)
	recorded = true
	return err
}

func (c *call) countAttempt() {
	c.attempts++
	c.episode.attempts++
	c.started = c.watch.now
}

func (c *call) episodeElapsed() time.Duration { return c.watch.now - c.episode.began }

// plan adds to decide what only a running call has: a context, a Throttle and Shutdown.
func (c *call) plan(ctx context.Context) (time.Duration, Reason) {
	if reason := c.contextEnded(ctx); reason != 0 {
		return 0, reason
	}
	if c.AfterAttempt != nil {
		c.watch.read() // its time counts against the budget
	}
	if c.stop != 0 {
		return 0, cmp.Or(c.timeLeft(ctx).spent(), c.stop)
	}
	left := c.timeLeft(ctx)
	if c.last.NotReady && c.polledTooLong(c.watch.now-c.episode.pollsBegan, left) {
		return 0, ReasonBudget
	}
	h := retryAfter{wait: c.retryAfter}
	if c.result.Endless {
		h.defaultMax = endlessRetryAfter
	}
	if c.pacing.WasRefused() || c.result.Quota {
		h = c.forQuota(h)
	}
	wait, reason := c.decide(&c.episode, &c.last, h, left)
	if reason == 0 && c.Throttle != nil {
		reason = c.takeToken(ctx)
	}
	if reason == 0 && c.shuttingDown() { // last, so that it hides no other reason
		c.tokens.GiveBack()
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
	if c.result.Leftover != nil {
		c.result.Leftover.Discard(ctx, c.timeLeft(ctx).least()-wait)
	}
	if c.OnRetry != nil {
		c.OnRetry(ctx, c.last, wait)
	}
}

// wait lets d pass, with the warning if that falls due, and returns the reason
// why no attempt may follow, if there is one.
func (c *call) wait(ctx context.Context, d time.Duration) Reason {
	if d == 0 && !c.timed {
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
	c.Throttle.reward()
	if c.attempts > 1 {
		c.logger().recovered(ctx, c.attempts, c.watch.now, c.failed)
	}
	if c.OnSuccess != nil {
		c.OnSuccess(ctx, c.last)
	}
}

func (c *call) giveUp(ctx context.Context, reason Reason) error {
	if c.outcome == throttle.Final {
		c.Throttle.reward()
	}
	c.watch.read()
	if c.contextErr(ctx) != nil {
		c.cause = context.Cause(ctx)
	}
	e := &Error{Name: c.Name, Reason: reason, Attempts: c.attempts, Elapsed: c.watch.now, Err: c.err, cause: c.cause}
	e.interrupted = reason == ReasonCanceled && !c.permanent
	e.unknown = c.episode.unknown
	if e.Err == nil {
		e.Err = c.cause
	}
	if c.result.RetriedElsewhere {
		return e
	}
	return c.notifyGiveUp(ctx, e)
}
