package recipes

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry"
)

// Poll starts check once in each period, for as long as it returns
// retry.ErrNotReady. Only the policy's Budget or ctx ends the polling, so set one.
func Poll(ctx context.Context, policy retry.Policy, period time.Duration, check func(context.Context) error) error {
	if period <= 0 {
		return fmt.Errorf("%w: period is %v; want more than 0", retry.ErrInvalidPolicy, period)
	}
	policy.Backoff = retry.BackoffFunc(func(_ int, last retry.Attempt) time.Duration {
		return period - last.Elapsed%period
	})
	policy.Jitter, policy.MaxDelay = retry.NoJitter(), period
	return policy.Do(ctx, check)
}
