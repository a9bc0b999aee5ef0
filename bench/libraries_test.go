package bench

import (
	"context"
	"log/slog"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	eapache "github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retry/retry"
)

const maxAttempts = 5

// schedule is what every library is asked for: maxAttempts, with waits that
// double from base up to a ceiling, jittered by 50 %.
type schedule struct {
	base      time.Duration // zero for no waits
	budget    time.Duration // ends the operation's context; zero for none
	throttled bool          // share a limit on retries, if the library has one
}

func (s *schedule) ceiling() time.Duration { return 30 * s.base }

type (
	operation = func(context.Context) error

	// runner makes one call, retries included.
	runner func(context.Context, operation) error
)

// library builds all that its API lets it build ahead of the calls, which will
// be made with ctx. Each goroutine then asks for a runner, and most get the same one.
type library struct {
	name  string
	build func(ctx context.Context, s schedule) (forGoroutine func() runner)
}

var libraries = []library{
	{"hand", withinBudget(buildHand)},
	{"retry", buildRetry},
	{"retry-configured", buildConfiguredRetry},
	{"retry-shutdown", buildRetryWithShutdown},
	{"cenkalti", withinBudget(buildCenkalti)},
	{"avast", withinBudget(buildAvast)},
	{"sethvargo", withinBudget(buildSethvargo)},
	{"failsafe", withinBudget(buildFailsafe)},
	{"eapache", withinBudget(buildEapache)},
}

func shared(run runner) func() runner { return func() runner { return run } }

// withinBudget puts each call inside context.WithTimeout, if there is a budget.
// The limits of cenkalti and failsafe's retry policy are not the same work,
// because they leave a running attempt alone.
func withinBudget(build func(context.Context, schedule) func() runner) func(context.Context, schedule) func() runner {
	return func(ctx context.Context, s schedule) func() runner {
		forGoroutine := build(ctx, s)
		if s.budget == 0 {
			return forGoroutine
		}
		return func() runner {
			run := forGoroutine()
			return func(ctx context.Context, op operation) error {
				ctx, cancel := context.WithTimeout(ctx, s.budget)
				defer cancel()
				return run(ctx, op)
			}
		}
	}
}

func buildHand(_ context.Context, s schedule) func() runner {
	return shared(func(ctx context.Context, op operation) error { return handLoop(ctx, &s, op) })
}

// policy sets only what differs from the defaults, so for a base of 1 s it is the zero Policy.
func policy(s schedule) retry.Policy {
	p := retry.Policy{Budget: s.budget}
	switch s.base {
	case time.Second:
	case 0:
		p.Backoff = retry.Fixed(0)
	default:
		p.Backoff = retry.Exponential{Base: s.base}
	}
	if s.throttled {
		p.Throttle = retry.NewThrottle(10, 0.1)
	}
	return p
}

func buildRetry(_ context.Context, s schedule) func() runner {
	p := policy(s)
	return shared(func(ctx context.Context, op operation) error { return p.Do(ctx, op) })
}

func buildRetryWithShutdown(_ context.Context, s schedule) func() runner {
	p := policy(s)
	p.Shutdown = make(chan struct{})
	return shared(func(ctx context.Context, op operation) error { return p.Do(ctx, op) })
}

// buildConfiguredRetry spells the schedule out and adds what a service would.
// Every call validates those fields.
func buildConfiguredRetry(_ context.Context, s schedule) func() runner {
	p := policy(s)
	p.Name = "bench"
	p.MaxAttempts = maxAttempts
	if s.base > 0 {
		p.Backoff = retry.Exponential{Base: s.base, Factor: 2}
		p.MaxDelay = s.ceiling()
	}
	p.Jitter = retry.RangedJitter(0.5, 1.5)
	p.Classify = retry.Match(retry.ClassPermanent, errRejected)
	p.OnRetry = func(context.Context, retry.Attempt, time.Duration) {}
	p.Logger = slog.New(slog.DiscardHandler)
	return shared(func(ctx context.Context, op operation) error { return p.Do(ctx, op) })
}

// buildCenkalti gives each goroutine a BackOff, as it has state. Retry resets
// it, so one goroutine's calls can reuse it.
func buildCenkalti(_ context.Context, s schedule) func() runner {
	return func() runner {
		var waits cenkalti.BackOff = &cenkalti.ZeroBackOff{}
		if s.base > 0 {
			waits = &cenkalti.ExponentialBackOff{InitialInterval: s.base, Multiplier: 2, MaxInterval: s.ceiling(), RandomizationFactor: 0.5}
		}
		options := []cenkalti.RetryOption{cenkalti.WithBackOff(waits), cenkalti.WithMaxTries(maxAttempts)}
		return func(ctx context.Context, op operation) error {
			_, err := cenkalti.Retry(ctx, func() (struct{}, error) { return struct{}{}, op(ctx) }, options...)
			return err
		}
	}
}

// buildAvast reuses one Retrier. The context is part of a Retrier, so a call
// with a context of its own has to build another.
func buildAvast(ctx context.Context, s schedule) func() runner {
	delayType := avast.FixedDelay
	if s.base > 0 {
		delayType = avast.CombineDelay(avast.BackOffDelay, avast.RandomDelay) // its jitter only adds
	}
	var throttle avast.ThrottleManager
	if s.throttled {
		throttle = avast.NewFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{})
	}
	build := func(ctx context.Context) *avast.Retrier {
		return avast.New(avast.Context(ctx), avast.Attempts(maxAttempts), avast.WithThrottle(throttle),
			avast.Delay(s.base), avast.MaxDelay(s.ceiling()), avast.MaxJitter(s.base/2), avast.DelayType(delayType))
	}
	if s.budget > 0 {
		return shared(func(ctx context.Context, op operation) error {
			return build(ctx).Do(func() error { return op(ctx) })
		})
	}
	retrier := build(ctx)
	return shared(func(ctx context.Context, op operation) error {
		return retrier.Do(func() error { return op(ctx) })
	})
}

// buildSethvargo marks each failure, as that library retries no other.
func buildSethvargo(_ context.Context, s schedule) func() runner {
	waits := sethvargo.Backoff(func(uint64) (time.Duration, bool) { return 0, false }) // NewConstant refuses zero
	if s.base > 0 {
		waits = sethvargo.WithCappedDuration(s.ceiling(), sethvargo.WithJitterPercent(50, sethvargo.NewExponential(s.base)))
	}
	waits = sethvargo.WithMaxRetries(maxAttempts-1, waits)
	return shared(func(ctx context.Context, op operation) error {
		return sethvargo.Do(ctx, waits, func(ctx context.Context) error { return sethvargo.RetryableError(op(ctx)) })
	})
}

// buildFailsafe reuses one Executor, and copies it for a call with a context of its own.
func buildFailsafe(ctx context.Context, s schedule) func() runner {
	builder := retrypolicy.NewBuilder[struct{}]().WithMaxAttempts(maxAttempts)
	if s.base > 0 {
		builder = builder.WithBackoff(s.base, s.ceiling()).WithJitterFactor(0.5)
	}
	if s.throttled {
		builder = builder.WithBudget(budget.New())
	}
	executor := failsafe.With(builder.Build()).WithContext(ctx)
	if s.budget > 0 {
		return shared(func(ctx context.Context, op operation) error {
			return executor.WithContext(ctx).Run(func() error { return op(ctx) })
		})
	}
	return shared(func(ctx context.Context, op operation) error {
		return executor.Run(func() error { return op(ctx) })
	})
}

func buildEapache(_ context.Context, s schedule) func() runner {
	retrier := eapache.New(eapache.LimitedExponentialBackoff(maxAttempts-1, s.base, s.ceiling()), nil)
	retrier.SetJitter(0.5)
	return shared(func(ctx context.Context, op operation) error { return retrier.RunCtx(ctx, op) })
}
