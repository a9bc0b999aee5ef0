package retry

import (
	"context"
	"errors"
	"time"

	"github.com/retry/retry/internal/limit"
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
// fn that heeds its context. A panic passes through and is not retried.
//
// With AttemptTimeout, or with Budget and no ResetAfter, fn's context is
// cancelled when fn returns: finish with whatever depends on it, such as a
// response body or sql.Rows, inside fn. Otherwise fn gets ctx itself.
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
	if fault := p.fault(); fault != nil {
		return invalid(fault)
	}
	if fn == nil {
		return invalid(errors.New("fn is nil"))
	}
	start := p.startClock()
	if reason := p.contextEnded(ctx); reason != 0 {
		c := call{Policy: *p, start: start}
		return c.giveUp(ctx, reason)
	}
	err := p.try(ctx, fn, 0)
	if err == nil && p.OnSuccess == nil {
		p.Throttle.succeeded()
		return nil
	}
	c := call{Policy: *p, start: start, attempts: 1, episode: episode{attempts: 1}}
	return c.loop(ctx, fn, err)
}

// loop is the one loop: classify, decide, tell, wait, try again.
func (c *call) loop(ctx context.Context, fn func(context.Context) error, err error) error {
	for err != nil {
		hint := c.record(ctx, err)
		wait, reason := c.plan(ctx, hint)
		if reason != 0 {
			return c.giveUp(ctx, reason)
		}
		c.tellRetry(ctx, wait)
		if reason := c.wait(ctx, wait); reason != 0 {
			return c.giveUp(ctx, reason)
		}
		c.attempts++
		c.episode.attempts++
		c.started = c.now
		err = c.try(ctx, fn, c.now)
	}
	c.Throttle.succeeded()
	c.tellSuccess(ctx)
	return nil
}

// try makes one attempt, elapsed into the call.
func (p *Policy) try(ctx context.Context, fn func(context.Context) error, elapsed time.Duration) error {
	if d := p.attemptLimit(elapsed); d != limit.None {
		return p.tryWithin(ctx, fn, d)
	}
	return fn(ctx)
}

func (p *Policy) tryWithin(ctx context.Context, fn func(context.Context) error, d time.Duration) error {
	ctx, cancel := p.withTimeout(ctx, d)
	defer cancel()
	return fn(ctx)
}
