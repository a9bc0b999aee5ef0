package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/sim"
)

// client is the settings of a caller in the storm study. Every library gets the
// same attempts and timeout, and waits that double from base and are jittered by 50 %.
type client struct {
	attempts      int
	base, timeout time.Duration

	burst int
	ratio float64
	wait  time.Duration

	random func() float64
}

var (
	background  = client{attempts: 5, base: time.Second, burst: 10, ratio: 0.1, wait: 30 * time.Second}
	requestPath = client{attempts: 3, base: 50 * time.Millisecond, timeout: 500 * time.Millisecond, burst: 10, ratio: 0.1, wait: time.Second}
)

func (c client) withThrottle(burst int, ratio float64) client {
	c.burst, c.ratio = burst, ratio
	return c
}

// The columns of the storm study.
const (
	unthrottled = iota
	throttled
	waitingThrottle
)

var retriers = []struct {
	name  string
	build func(client) sim.Retrier
}{
	unthrottled:     {"No Throttle", func(c client) sim.Retrier { return c.policy(nil, 0).Do }},
	throttled:       {"Throttle", func(c client) sim.Retrier { return c.policy(retry.NewThrottle(c.burst, c.ratio), 0).Do }},
	waitingThrottle: {"Throttle and ThrottleWait", func(c client) sim.Retrier { return c.policy(retry.NewThrottle(c.burst, c.ratio), c.wait).Do }},
	{"failsafe-go", failsafeBudget},
	{"AWS SDK", awsQuota},
}

func (c client) policy(throttle *retry.Throttle, wait time.Duration) retry.Policy {
	return retry.Policy{
		MaxAttempts: c.attempts, Backoff: retry.Exponential{Base: c.base}, AttemptTimeout: c.timeout,
		Throttle: throttle, ThrottleWait: wait, Rand: c.random,
	}
}

// seeded returns p's Do, with jitter that is the same in every run.
func seeded(p retry.Policy) sim.Retrier {
	p.Rand = sim.Random(*studySeed, 1)
	return p.Do
}

// attempt runs op within the timeout, for the peers.
func (c client) attempt(ctx context.Context, op operation) error {
	if c.timeout == 0 {
		return op(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return op(ctx)
}

func worthRetrying(err error) bool { return err != nil && !errors.Is(err, sim.ErrNotFound) }

func failsafeBudget(c client) sim.Retrier {
	return failsafeLoop(c, c.failsafeSchedule().WithBudget(budget.New()).Build())
}

func (c client) failsafeSchedule() retrypolicy.Builder[struct{}] {
	return retrypolicy.NewBuilder[struct{}]().WithMaxAttempts(c.attempts).
		HandleIf(func(_ struct{}, err error) bool { return worthRetrying(err) }).
		WithBackoff(c.base, 30*time.Second).WithJitterFactor(0.5)
}

func failsafeLoop(c client, policies ...failsafe.Policy[struct{}]) sim.Retrier {
	executor := failsafe.With(policies...)
	return func(ctx context.Context, op operation) error {
		return executor.WithContext(ctx).Run(func() error { return c.attempt(ctx, op) })
	}
}

// awsQuota has the SDK's default quota.
func awsQuota(c client) sim.Retrier { return awsLoop(c, awsretry.NewStandard(c.awsSchedule)) }

func (c client) awsSchedule(o *awsretry.StandardOptions) {
	o.MaxAttempts = c.attempts
	o.Retryables = []awsretry.IsErrorRetryable{awsretry.IsErrorRetryableFunc(func(err error) aws.Ternary {
		return aws.BoolTernary(worthRetrying(err))
	})}
	o.Backoff = awsretry.BackoffDelayerFunc(func(n int, _ error) (time.Duration, error) {
		nominal := retry.Exponential{Base: c.base}.Delay(n, retry.Attempt{})
		return nominal/2 + rand.N(nominal), nil
	})
}

// awsLoop runs the SDK's own loop, which is a middleware.
func awsLoop(c client, retryer aws.Retryer) sim.Retrier {
	loop := awsretry.NewAttemptMiddleware(retryer, func(request any) any { return request })
	return func(ctx context.Context, op operation) error {
		_, _, err := loop.HandleFinalize(ctx, middleware.FinalizeInput{}, middleware.FinalizeHandlerFunc(
			func(ctx context.Context, _ middleware.FinalizeInput) (middleware.FinalizeOutput, middleware.Metadata, error) {
				return middleware.FinalizeOutput{}, middleware.Metadata{}, c.attempt(ctx, op)
			}))
		return err
	}
}
