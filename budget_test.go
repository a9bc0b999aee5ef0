package retry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func TestBudgetCutsAHungAttempt(t *testing.T) {
	tr := play(retry.Policy{Budget: minute}, step{0, errFlaky}, step{takes: hour})
	e := gaveUp(t, tr.err, retry.ReasonBudget)
	assert.Equal(t, minute, tr.ended)
	assert.Equal(t, errFlaky, e.Err)
	assert.ErrorIs(t, e, context.DeadlineExceeded)
}

func TestTimeInHooksCountsAgainstTheBudget(t *testing.T) {
	clock := retrytest.NewClock()
	p := retry.Policy{
		Budget: 10 * sec, Backoff: retry.Fixed(5 * sec), Jitter: retry.NoJitter(), Clock: clock,
		OnRetry: func(ctx context.Context, _ retry.Attempt, _ time.Duration) { _ = clock.Sleep(ctx, 6*sec) },
	}
	assert.Equal(t, 1, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonBudget).Attempts)
	assert.Empty(t, clock.Waits(), "the wait had become vain")
}

func TestStopsEarlyForTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*sec)
		defer cancel()
		e := gaveUp(t, retry.Policy{Jitter: retry.NoJitter()}.Do(ctx, fail), retry.ReasonDeadline)
		assert.Equal(t, 3*sec, e.Elapsed)
		assert.True(t, e.Timeout())
		assert.ErrorIs(t, e, context.DeadlineExceeded)
	})
}

func TestClassOfACutAttempt(t *testing.T) {
	for err, calls := range map[error]int{
		context.Canceled:                     2, // permanent anywhere else
		errors.New("signal: killed"):         2, // the classifier below has no say
		retry.Permanent(errFlaky):            1,
		errors.Join(retry.ErrOutcomeUnknown): 1,
	} {
		clock := retrytest.NewClock()
		p := retry.Policy{MaxAttempts: 2, AttemptTimeout: sec, Classify: retry.Only(nil), Clock: clock}
		var e *retry.Error
		require.ErrorAs(t, p.Do(t.Context(), func(ctx context.Context) error {
			require.ErrorIs(t, clock.Sleep(ctx, hour), context.DeadlineExceeded)
			return err
		}), &e)
		assert.Equal(t, calls, e.Attempts, err)
		assert.True(t, e.Timeout(), err)
	}
}

func TestLifeOfTheAttemptsContext(t *testing.T) {
	for name, tt := range map[string]struct {
		policy retry.Policy
		limit  time.Duration
	}{
		"no limit":             {retry.Policy{}, 0},
		"budget of an episode": {retry.Policy{Budget: minute, ResetAfter: sec}, 0},
		"budget first":         {retry.Policy{Budget: minute, AttemptTimeout: hour}, minute},
		"timeout first":        {retry.Policy{Budget: minute, AttemptTimeout: sec}, sec},
	} {
		synctest.Test(t, func(t *testing.T) {
			got, err := retry.DoValue(t.Context(), tt.policy, func(ctx context.Context) (context.Context, error) { return ctx, nil })
			require.NoError(t, err)
			if tt.limit == 0 {
				assert.Same(t, t.Context(), got, name)
				return
			}
			deadline, _ := got.Deadline()
			assert.Equal(t, tt.limit, time.Until(deadline), name)
			assert.Equal(t, context.Canceled, got.Err(), name)
		})
	}
}
