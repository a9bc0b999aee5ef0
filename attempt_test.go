package retry_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// holdsContextError keeps its attempt's context, as an error with an *http.Response does.
type holdsContextError struct{ ctx context.Context }

func (*holdsContextError) Error() string { return "failed" }

func TestAFailureDoesNotKeepAllThoseBeforeIt(t *testing.T) {
	var previous error
	p := retry.Policy{MaxAttempts: 50, Backoff: retry.Fixed(0), BeforeAttempt: retry.WithAttempt}
	p.AfterAttempt = func(ctx context.Context, ended retry.Attempt) {
		a, _ := retry.AttemptFrom(ctx)
		assert.True(t, previous == a.Err, "the previous failure is there until the attempt is over")
		previous = ended.Err
	}
	err := p.Do(t.Context(), func(ctx context.Context) error { return &holdsContextError{ctx} })

	var last *holdsContextError
	require.ErrorAs(t, err, &last)
	a, ok := retry.AttemptFrom(last.ctx)
	require.True(t, ok)
	assert.Equal(t, 50, a.Number)
	assert.NoError(t, a.Err)
}

func TestAnInnerLoopLeavesTheOuterAttemptAlone(t *testing.T) {
	outer := retry.WithAttempt(t.Context(), retry.Attempt{Number: 2, Err: errOther})
	for _, hook := range []func(context.Context, retry.Attempt) context.Context{
		retry.WithAttempt,
		func(ctx context.Context, _ retry.Attempt) context.Context { return ctx },
		func(context.Context, retry.Attempt) context.Context { return context.WithoutCancel(outer) },
	} {
		require.Error(t, retry.Policy{Backoff: retry.Fixed(0), BeforeAttempt: hook}.Do(outer, fail))
		a, _ := retry.AttemptFrom(outer)
		assert.Equal(t, errOther, a.Err)
	}
}
