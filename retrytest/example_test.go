package retrytest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func Example() {
	clock := retrytest.NewClock()
	policy := retry.Policy{MaxAttempts: 3, AttemptTimeout: time.Minute, Jitter: retry.NoJitter(), Clock: clock}

	err := policy.Do(context.Background(), func(ctx context.Context) error {
		return clock.Sleep(ctx, time.Hour) // a hung call
	})

	fmt.Println(clock.Waits(), clock.Elapsed())
	fmt.Println(err)
	// Output:
	// [1s 2s] 3m3s
	// gave up after 3 attempts in 3m3s (attempts exhausted): context deadline exceeded
}
