package main

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/sim"
)

// pacingColumns all make 5 attempts, with waits that double from 1 s and are jittered by 50 %.
var pacingColumns = []struct {
	name  string
	build func() sim.Retrier
}{
	{"Plain retries", unpaced},
	{"Pacer", paced},
	{"AWS adaptive mode", awsAdaptiveMode},
	{"failsafe-go throttler", failsafeAdaptiveThrottler},
}

func unpaced() sim.Retrier { return seeded(retry.Policy{}) }

func paced() sim.Retrier { return seeded(retry.Policy{Pacer: retry.NewPacer()}) }

// awsAdaptiveMode goes without the SDK's retry quota, which would only lose it calls here.
func awsAdaptiveMode() sim.Retrier {
	return awsLoop(background, pacingRetryer{awsretry.NewAdaptiveMode(func(o *awsretry.AdaptiveModeOptions) {
		o.Throttles = []awsretry.IsErrorThrottle{awsretry.IsErrorThrottleFunc(func(err error) aws.Ternary { return aws.BoolTernary(err != nil) })}
		o.StandardOptions = append(o.StandardOptions, background.awsSchedule, func(o *awsretry.StandardOptions) { o.RateLimiter = ratelimit.None })
	})})
}

// pacingRetryer lets virtual time pass in the SDK's wait for a token. That wait can
// round down to 0 and is tried in a loop, which only a clock that runs by itself ends.
type pacingRetryer struct{ *awsretry.AdaptiveMode }

func (r pacingRetryer) GetAttemptToken(ctx context.Context) (func(error) error, error) {
	return r.AdaptiveMode.GetAttemptToken(pacingContext{ctx})
}

type pacingContext struct{ context.Context }

func (c pacingContext) Done() <-chan struct{} {
	time.Sleep(time.Nanosecond)
	return c.Context.Done()
}

// failsafeAdaptiveThrottler sits inside the retries, so that what it turns away is tried again.
func failsafeAdaptiveThrottler() sim.Retrier {
	return failsafeLoop(background, background.failsafeSchedule().Build(), adaptivethrottler.NewWithDefaults[struct{}]())
}
