package main

import (
	"context"
	"math/rand/v2"
	"sync"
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

// The columns of the storm study.
const (
	unthrottled = iota
	throttled
	waitingThrottle
)

// retriers all make 5 attempts, with waits that double from 1 s and are jittered by 50 %.
var retriers = []struct {
	name  string
	build func() sim.Retrier
}{
	unthrottled:     {"No Throttle", func() sim.Retrier { return seeded(retry.Policy{}) }},
	throttled:       {"Throttle", func() sim.Retrier { return throttle(10, 0) }},
	waitingThrottle: {"Throttle and ThrottleWait", func() sim.Retrier { return throttle(10, 30*time.Second) }},
	{"failsafe-go's budget", failsafeBudget},
	{"AWS SDK's quota", awsQuota},
}

func throttle(burst int, wait time.Duration) sim.Retrier {
	return seeded(retry.Policy{Throttle: retry.NewThrottle(burst, 0.1), ThrottleWait: wait})
}

func seeded(p retry.Policy) sim.Retrier {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(sim.Seed, 1))
	p.Rand = func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return random.Float64()
	}
	return p.Do
}

func failsafeBudget() sim.Retrier {
	executor := failsafe.With(retrypolicy.NewBuilder[struct{}]().WithMaxAttempts(5).
		WithBackoff(time.Second, 30*time.Second).WithJitterFactor(0.5).WithBudget(budget.New()).Build())
	return func(ctx context.Context, op func(context.Context) error) error {
		return executor.Run(func() error { return op(ctx) })
	}
}

// awsQuota runs the SDK's own loop, which is a middleware, with its default quota.
func awsQuota() sim.Retrier {
	loop := awsretry.NewAttemptMiddleware(awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.MaxAttempts = 5
		o.Retryables = []awsretry.IsErrorRetryable{awsretry.IsErrorRetryableFunc(func(error) aws.Ternary { return aws.TrueTernary })}
		o.Backoff = awsretry.BackoffDelayerFunc(func(n int, _ error) (time.Duration, error) {
			nominal := retry.Exponential{}.Delay(n, retry.Attempt{})
			return nominal/2 + rand.N(nominal), nil
		})
	}), func(request any) any { return request })
	return func(ctx context.Context, op func(context.Context) error) error {
		_, _, err := loop.HandleFinalize(ctx, middleware.FinalizeInput{}, middleware.FinalizeHandlerFunc(
			func(ctx context.Context, _ middleware.FinalizeInput) (middleware.FinalizeOutput, middleware.Metadata, error) {
				return middleware.FinalizeOutput{}, middleware.Metadata{}, op(ctx)
			}))
		return err
	}
}
