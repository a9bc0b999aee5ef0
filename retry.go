package retry

import (
	"context"
	"errors"
	"time"

	"github.com/retry/retry/internal/deadline"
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
// cancelled when fn returns: finish with whatever depends on it, such as a
// response body or sql.Rows, inside fn. Otherwise fn gets ctx itself, unless
// BeforeAttempt returns another.
func (p Policy) Do(ctx context.Context, fn func(context.Context) error) error {
	return p.do(ctx, fn)
}

// DoValue is [Policy.Do] for an operation with a result. With an error, the
// result is always the zero T.
func DoValue[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (T, error) {
	var result T
	if fn == nil {
		return result, p.Do(ctx, nil)
	}
	err := p.Do(ctx, func(ctx context.Context) error {
		value, err := fn(ctx)
		if err == nil {
			result = value
		}
		return err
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
		number = p.Pacer.control.Start()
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
	p.Throttle.succeeded()
	if p.Pacer != nil {
		p.Pacer.succeeded(start)
	}
	return nil
}

// loop is the one loop: try, classify, decide, notify, wait. firstErr is the
// failure of the first attempt, or nil if that has yet to be made, and number is
// what the Pacer gave it.
func (p *Policy) loop(ctx context.Context, fn func(context.Context) error, start instant, firstErr error, number int64) error {
	var c call
	c.Policy, c.watch.clock, c.watch.start = *p, p.Clock, start
	if firstErr != nil {
		c.pacing.number = number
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
	if reason := c.waitForSlot(ctx); reason != 0 {
		return reason
	}
	c.attempt(ctx, fn)
	return 0
}

// retry waits and makes the next attempt, or returns the reason why there was none.
func (c *call) retry(ctx context.Context, fn func(context.Context) error, wait time.Duration) Reason {
	defer c.endTurn(c.attempts) // also after a panic, or the Throttle would count this retry as running for ever
	c.notifyRetry(ctx, wait)
	if reason := c.wait(ctx, wait); reason != 0 {
		return reason
	}
	if reason := c.waitForToken(ctx); reason != 0 {
		return reason
	}
	if reason := c.waitForSlot(ctx); reason != 0 {
		return reason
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

func (p *Policy) tryWithin(ctx context.Context, fn func(context.Context) error, d time.Duration) error {
	ctx, cancel := p.withTimeout(ctx, d)
	defer cancel()
	return fn(ctx)
}
