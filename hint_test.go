package retry_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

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
