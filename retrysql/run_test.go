package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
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

func TestLoopInsideATransactionStopsAtAConflict(t *testing.T) {
	deadlock, hiding := errors.New("Error 1213 (40001): Deadlock found"), instant()
	hiding.Translate = func(error) error { return retry.Transient(errors.New("busy")) }
	for name, tt := range map[string]struct {
		policy retry.Policy
		err    error
		runs   int
	}{
		"a deadlock":              {instant(), deadlock, 1},
		"a serialization failure": {instant(), retry.Transient(stateError("40001")), 1},
		"one that is translated":  {hiding, deadlock, 1},
		"another failure":         {instant(), stateError("53300"), 25},
	} {
		runs, transactions := 0, 0
		var kept context.Context
		fn := func(ctx context.Context) error {
			if kept, transactions = ctx, transactions+1; transactions > 1 {
				return nil
			}
			return instant().Do(ctx, func(ctx context.Context) error {
				return tt.policy.Do(ctx, func(context.Context) error { runs++; return tt.err })
			})
		}
		require.NoError(t, retrysql.Run(t.Context(), instant(), new(fakeTx).begin, func(ctx context.Context, _ *fakeTx) error { return fn(ctx) }), name)
		assert.Equal(t, []int{tt.runs, 2}, []int{runs, transactions}, name)

		runs, transactions = 0, 0
		require.NoError(t, run(t, new(fakeDriver), instant(), func(ctx context.Context, _ *sql.Tx) error { return fn(ctx) }), name)
		assert.Equal(t, []int{tt.runs, 2}, []int{runs, transactions}, name)

		runs = 0
		_ = tt.policy.Do(kept, func(context.Context) error { runs++; return tt.err })
		assert.Equal(t, 5, runs, "%s: once the function has returned", name)
	}
}

func TestTransactionInsideAnotherRetriesItsOwnConflict(t *testing.T) {
	outer, inner := 0, 0
	require.NoError(t, retrysql.Run(t.Context(), instant(), new(fakeTx).begin, func(ctx context.Context, _ *fakeTx) error {
		outer++
		return retrysql.Run(ctx, instant(), new(fakeTx).begin, func(context.Context, *fakeTx) error {
			if inner++; inner < 3 {
				return stateError("40P01")
			}
			return nil
		})
	}))
	assert.Equal(t, []int{1, 3}, []int{outer, inner})
}
