package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

var errPending = fmt.Errorf("instance is pending: %w", retry.ErrNotReady)

func TestPollOutlastsMaxAttemptsAndSparesTheThrottle(t *testing.T) {
	p := retry.Policy{Throttle: retry.NewThrottle(1, 0), Clock: retrytest.NewClock()}
	looks := 0
	state, err := retry.DoValue(t.Context(), p, func(context.Context) (string, error) {
		if looks++; looks < 40 {
			return "", errPending
		}
		return "running", nil
	})
	require.NoError(t, err)
	assert.Equal(t, "running", state)
	assert.Equal(t, 1.0, p.Throttle.Tokens())
}

func TestBudgetEndsAPollWithTheLastState(t *testing.T) {
	p := retry.Policy{Backoff: retry.Fixed(3 * sec), Budget: minute}
	assert.EqualError(t, playErrors(p, errPending).err, "gave up after 20 attempts in 57s (budget exhausted): instance is pending: not ready")
	assert.ErrorIs(t, play(p, step{0, errPending}, step{takes: hour}).err, errPending, "although the last look was cut")

	p.Budget = 4 * sec
	assert.Equal(t, durations{0}, play(p, step{5 * sec, errPending}).starts)
	p.ResetAfter = hour // with which the budget cuts no look
	assert.Equal(t, durations{0}, play(p, step{5 * sec, errPending}).starts)
}

func TestMaxAttemptsLimitsRealFailuresInARow(t *testing.T) {
	f, p := errFlaky, errPending
	assert.Equal(t, 7, gaveUp(t, playErrors(retry.Policy{}, p, p, f, f, f, f, f, nil).err, retry.ReasonAttempts).Attempts)
	assert.NoError(t, playErrors(retry.Policy{}, f, f, f, f, p, f, f, f, f, p, f, nil).err)
}

func TestPollIsWaitedOnLikeAFailure(t *testing.T) {
	tr := playErrors(retry.Policy{}, errPending, errFlaky, retry.WithRetryAfter(errPending, 9*sec), nil)
	assert.Equal(t, durations{sec, 2 * sec, 9 * sec}, tr.waits)
	assert.Equal(t, retry.Attempt{Number: 1, Err: errPending, Class: retry.ClassTransient, NotReady: true}, tr.retried[0])
	assert.False(t, tr.retried[1].NotReady)

	eager := retry.Policy{Backoff: retry.Fixed(0), ReconnectAtOnce: true}
	assert.Equal(t, durations{ms, ms}, playErrors(eager, retry.Mark(errPending, retry.ClassDropped), errPending, nil).waits)
}

func TestWhatIsAPoll(t *testing.T) {
	inner := playErrors(retry.Policy{Budget: sec}, errors.Join(errPending, fs.ErrNotExist)).err
	for name, tt := range map[string]struct {
		err      error
		classify retry.Classifier
		attempts int // with MaxAttempts 2, and success at the third
	}{
		"ahead of a classifier":     {errPending, retry.Only(nil), 3},
		"ahead of the table":        {fmt.Errorf("%w: %w", retry.ErrNotReady, fs.ErrNotExist), nil, 3},
		"under another class":       {retry.Mark(errPending, retry.ClassOverloaded), nil, 3},
		"not under a permanent one": {errors.Join(errPending, retry.Permanent(errFlaky)), nil, 1},
		"not under Stop":            {retry.Stop(errPending), nil, 1},
		"nor an unknown outcome":    {errors.Join(errPending, retry.ErrOutcomeUnknown), nil, 1},
		"not from an inner loop":    {inner, nil, 2},
		"which a classifier judges": {inner, retry.Only(nil), 1},
		"as does the table":         {errors.Join(inner, fs.ErrPermission), nil, 1},
	} {
		assert.Len(t, playErrors(retry.Policy{MaxAttempts: 2, Classify: tt.classify}, tt.err, tt.err, nil).starts, tt.attempts, name)
	}
}

func TestNextPollsUntilTheBudget(t *testing.T) {
	p := retry.Policy{Backoff: retry.Fixed(0), Budget: minute}
	wait, err := p.Next(retry.Attempt{Number: 40, Err: errPending})
	require.NoError(t, err)
	assert.Equal(t, ms, wait)
	_, err = p.Next(retry.Attempt{Number: 40, Err: errFlaky, NotReady: true})
	gaveUp(t, err, retry.ReasonAttempts)
	_, err = p.Next(retry.Attempt{Number: 2, Err: errPending, Elapsed: minute})
	gaveUp(t, err, retry.ReasonBudget)
}
