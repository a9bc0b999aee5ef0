package retrysql_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
	"github.com/retry/retry/retrytest"
)

// fakeTx stands for every transaction of a call. It fails its first COMMIT with commitErr.
type fakeTx struct {
	commitErr, rollbackErr error
	commits, rollbacks     int
	onRollback             func(context.Context)
}

func (tx *fakeTx) begin(context.Context) (*fakeTx, error) { return tx, nil }

func (tx *fakeTx) Commit(context.Context) error {
	if tx.commits++; tx.commits == 1 {
		return tx.commitErr
	}
	return nil
}

func (tx *fakeTx) Rollback(ctx context.Context) error {
	if tx.rollbacks++; tx.onRollback != nil {
		tx.onRollback(ctx)
	}
	return tx.rollbackErr
}

// run calls Run with an fn that returns result.
func (tx *fakeTx) run(ctx context.Context, p retry.Policy, result error) error {
	return retrysql.Run(ctx, p, tx.begin, func(context.Context, *fakeTx) error { return result })
}

func instant() retry.Policy { return retry.Policy{Clock: retrytest.NewClock()} }

func TestRunRepeatsACommitOnlyAfterAProvenRollback(t *testing.T) {
	eachFailedCommit(t, func(commitErr error) (int, error) {
		tx := &fakeTx{commitErr: commitErr}
		err := tx.run(t.Context(), instant(), nil)
		assert.Equal(t, 1, tx.rollbacks, "after the failed COMMIT alone")
		return tx.commits, err
	})
}

func TestRunRollsBackOnceAfterAFailureOrAPanic(t *testing.T) {
	tx := &fakeTx{rollbackErr: assert.AnError}
	err := tx.run(t.Context(), instant(), io.EOF)
	require.ErrorIs(t, err, io.EOF)
	require.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.Equal(t, 5, tx.rollbacks)

	assert.PanicsWithValue(t, "boom", func() {
		_ = retrysql.Run(t.Context(), instant(), tx.begin, func(context.Context, *fakeTx) error { panic("boom") })
	})
	assert.Equal(t, 6, tx.rollbacks)
	assert.Zero(t, tx.commits)
}

func TestRunSendsNoCommitOnceTheContextHasEnded(t *testing.T) {
	type key struct{}
	tx := &fakeTx{onRollback: func(ctx context.Context) {
		_, limited := ctx.Deadline()
		assert.True(t, limited)
		assert.NoError(t, ctx.Err())
		assert.Equal(t, "value", ctx.Value(key{}))
	}}
	clock := retrytest.NewClock()
	p := retry.Policy{MaxAttempts: 2, AttemptTimeout: time.Second, Clock: clock}

	err := retrysql.Run(context.WithValue(t.Context(), key{}, "value"), p, tx.begin, func(ctx context.Context, _ *fakeTx) error {
		_ = clock.Sleep(ctx, time.Hour)
		return nil
	})

	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.Equal(t, [2]int{0, 2}, [2]int{tx.commits, tx.rollbacks})
}

func TestRunRetriesAFailedBegin(t *testing.T) {
	err := retrysql.Run(t.Context(), instant(), func(context.Context) (*fakeTx, error) { return nil, io.EOF },
		func(context.Context, *fakeTx) error { panic("fn ran") })
	assert.Regexp(t, "after 5 attempts.*begin: EOF", err)
}

func TestRunNamesWhatIsNil(t *testing.T) {
	fn := func(context.Context, *fakeTx) error { panic("fn ran") }
	for about, err := range map[string]error{
		"begin is nil":           retrysql.Run(t.Context(), instant(), nil, fn),
		"fn is nil":              retrysql.Run(t.Context(), instant(), new(fakeTx).begin, nil),
		"begin returned neither": retrysql.Run(t.Context(), instant(), (*fakeTx)(nil).begin, fn),
	} {
		assert.ErrorIs(t, err, retry.ErrInvalidPolicy)
		assert.ErrorContains(t, err, about)
	}
}
