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

func TestZeroMaxRetryAfterFollowsThePolicy(t *testing.T) {
	fixed, steps := retry.Fixed(hour), retry.Steps{sec, 2 * hour, minute}
	growing := retry.BackoffFunc(func(n int, _ retry.Attempt) time.Duration { return time.Duration(n) * 3 * minute })
	for name, tt := range map[string]struct {
		policy  retry.Policy
		longest time.Duration
	}{
		"Fixed":                       {retry.Policy{Backoff: fixed}, hour},
		"a pointer to Fixed":          {retry.Policy{Backoff: &fixed}, hour},
		"Steps":                       {retry.Policy{Backoff: steps}, 2 * hour},
		"a pointer to Steps":          {retry.Policy{Backoff: &steps}, 2 * hour},
		"Steps under MaxDelay":        {retry.Policy{Backoff: steps, MaxDelay: 3 * minute}, 3 * minute},
		"short Steps":                 {retry.Policy{Backoff: retry.Steps{sec}}, minute},
		"an endless loop":             {retry.Policy{MaxAttempts: retry.Unlimited, ResetAfter: minute}, 10 * minute},
		"one with longer waits":       {retry.Policy{MaxAttempts: retry.Unlimited, ResetAfter: minute, MaxDelay: hour}, hour},
		"Unlimited alone":             {retry.Policy{MaxAttempts: retry.Unlimited}, minute},
		"ResetAfter alone":            {retry.Policy{ResetAfter: minute}, minute},
		"this retry's own wait":       {retry.Policy{Backoff: growing}, 3 * minute},
		"set, and below the waits":    {retry.Policy{Backoff: fixed, MaxRetryAfter: sec}, sec},
		"set, in an endless loop":     {retry.Policy{MaxAttempts: retry.Unlimited, ResetAfter: minute, MaxRetryAfter: sec}, sec},
		"set, and below a function's": {retry.Policy{Backoff: growing, MaxRetryAfter: minute}, minute},
	} {
		t.Run(name, func(t *testing.T) {
			tr := playErrors(tt.policy, retry.WithRetryAfter(errFlaky, tt.longest), nil)
			require.NoError(t, tr.err)
			assert.GreaterOrEqual(t, tr.waits[0], tt.longest)
			gaveUp(t, playErrors(tt.policy, retry.WithRetryAfter(errFlaky, tt.longest+1), nil).err, retry.ReasonRetryAfter)
		})
	}
}

func TestNextWaitsADayUnlessMaxRetryAfterIsSet(t *testing.T) {
	next := func(p retry.Policy, wait time.Duration) (time.Duration, error) {
		return p.Next(retry.Attempt{Number: 1, Err: retry.WithRetryAfter(errFlaky, wait)})
	}
	wait, err := next(retry.Policy{}, 24*hour)
	require.NoError(t, err)
	assert.Equal(t, 24*hour, wait)

	wait, err = next(retry.Policy{Rand: func() float64 { return 0.5 }}, hour)
	require.NoError(t, err)
	assert.Equal(t, 66*minute, wait, "spread, so that the jobs do not all come back at once")

	_, err = next(retry.Policy{}, 24*hour+1)
	gaveUp(t, err, retry.ReasonRetryAfter)
	_, err = next(retry.Policy{MaxRetryAfter: minute}, 61*sec)
	gaveUp(t, err, retry.ReasonRetryAfter)
}
