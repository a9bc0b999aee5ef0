package retry_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

// A 429 and the SDKs' throttling codes are known already. For an API that reports
// its rate limit in another way, classify that error as overloaded.
func ExamplePacer() {
	errQuota := errors.New("quota exceeded")
	policy := retry.Policy{
		Pacer:    retry.NewPacer(), // one for each quota, shared by all workers
		Classify: retry.Match(retry.ClassOverloaded, errQuota),
		Clock:    retrytest.NewClock(), // so that the example does not really wait
	}
	fmt.Println("pacing:", policy.Pacer.Rate() > 0)

	for range 10 {
		_ = policy.Do(context.Background(), func(context.Context) error { return errQuota })
	}
	fmt.Println("pacing:", policy.Pacer.Rate() > 0)
	// Output:
	// pacing: false
	// pacing: true
}
