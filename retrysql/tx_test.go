package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
	"github.com/retry/retry/retrytest"
)

// These tests cover answers that a real server rarely gives. Those in
// integration/ run the real drivers.

type stateError string

func (e stateError) Error() string    { return "SQLSTATE " + string(e) }
func (e stateError) SQLState() string { return string(e) }

// fakeDriver fails its first COMMIT with commitErr.
type fakeDriver struct {
	driver.Conn
	commitErr          error
	commits, rollbacks int
}

func (d *fakeDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d *fakeDriver) Driver() driver.Driver                        { return nil }
func (d *fakeDriver) Close() error                                 { return nil }
func (d *fakeDriver) Begin() (driver.Tx, error)                    { return d, nil }
func (d *fakeDriver) Rollback() error                              { d.rollbacks++; return nil }

func (d *fakeDriver) Commit() error {
	if d.commits++; d.commits == 1 {
		return d.commitErr
	}
	return nil
}

func run(t *testing.T, d *fakeDriver, p retry.Policy, fn func(context.Context, *sql.Tx) error) error {
	db := sql.OpenDB(d)
	defer func() {
		assert.Zero(t, db.Stats().InUse)
		assert.NoError(t, db.Close())
	}()
	p.Clock = retrytest.NewClock()
	return retrysql.Tx(t.Context(), p, db, nil, fn)
}

func nothing(context.Context, *sql.Tx) error { return nil }

func TestCommitIsRepeatedOnlyAfterAProvenRollback(t *testing.T) {
	eachFailedCommit(t, func(commitErr error) (int, error) {
		d := &fakeDriver{commitErr: commitErr}
		err := run(t, d, retry.Policy{}, nothing)
		return d.commits, err
	})
}

func TestPolicyMayAcceptAnUnknownOutcome(t *testing.T) {
	d := &fakeDriver{commitErr: io.EOF}
	require.NoError(t, run(t, d, retry.Policy{RetryOutcomeUnknown: true}, nothing))
	assert.Equal(t, 2, d.commits)
}

func TestFailureAndPanicRollBack(t *testing.T) {
	d := &fakeDriver{}
	require.ErrorIs(t, run(t, d, retry.Policy{}, func(context.Context, *sql.Tx) error { return io.EOF }), io.EOF)
	assert.Equal(t, 5, d.rollbacks)
	assert.Panics(t, func() { _ = run(t, d, retry.Policy{}, func(context.Context, *sql.Tx) error { panic("boom") }) })
	assert.Equal(t, 6, d.rollbacks)
	assert.Zero(t, d.commits)
}

func TestFnThatCommitsIsNotRunAgain(t *testing.T) {
	for _, commitErr := range []error{nil, io.EOF} {
		d := &fakeDriver{commitErr: commitErr}
		err := run(t, d, retry.Policy{}, func(_ context.Context, tx *sql.Tx) error { return tx.Commit() })
		require.ErrorContains(t, err, "fn called Commit or Rollback itself")
		assert.Equal(t, 1, d.commits)
	}
}

func TestCancellingBeforeCommitHasAKnownOutcome(t *testing.T) {
	d := &fakeDriver{}
	ctx, cancel := context.WithCancel(t.Context())
	db := sql.OpenDB(d)
	err := retrysql.Tx(ctx, retry.Policy{}, db, nil, func(context.Context, *sql.Tx) error { cancel(); return nil })
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
	require.NoError(t, db.Close())
	assert.Zero(t, d.commits)
}

// Rollback then returns sql.ErrTxDone, just as if fn had committed.
func TestARollbackByDatabaseSQLAtATimeLimitIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &fakeDriver{}
		db := sql.OpenDB(d)
		attempts := 0
		err := retrysql.Tx(t.Context(), retry.Policy{AttemptTimeout: time.Second}, db, nil, func(ctx context.Context, _ *sql.Tx) error {
			if attempts++; attempts == 1 {
				<-ctx.Done()
				synctest.Wait() // for the goroutine that rolls back
			}
			return ctx.Err()
		})
		assert.NoError(t, err)
		assert.Equal(t, [2]int{1, 1}, [2]int{d.rollbacks, d.commits})
		require.NoError(t, db.Close())
	})
}

func TestNilArgumentsAreNamed(t *testing.T) {
	for _, db := range []retrysql.Beginner{nil, (*sql.DB)(nil)} {
		require.EqualError(t, retrysql.Tx(t.Context(), retry.Policy{}, db, nil, nothing), "retry: invalid policy: db is nil")
	}
	assert.EqualError(t, run(t, &fakeDriver{}, retry.Policy{}, nil), "retry: invalid policy: fn is nil")
}

func TestAttemptThatWasCutIsNotRetriedOnASingleConnection(t *testing.T) {
	conn, err := sql.OpenDB(&fakeDriver{}).Conn(t.Context())
	require.NoError(t, err)
	clock := retrytest.NewClock()

	err = retrysql.Tx(t.Context(), retry.Policy{AttemptTimeout: time.Second, Clock: clock}, conn, nil,
		func(ctx context.Context, _ *sql.Tx) error { return clock.Sleep(ctx, time.Hour) })

	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, "after 1 attempt")
}

// openDatabase stands in for sql.Open in the examples. Its database prints each
// statement, and refuses the first COMMIT with a serialization failure.
func openDatabase() *sql.DB {
	return sql.OpenDB(printingDriver{&fakeDriver{commitErr: stateError("40001")}})
}

type printingDriver struct{ *fakeDriver }

func (d printingDriver) Connect(context.Context) (driver.Conn, error)                 { return d, nil }
func (d printingDriver) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return d, nil }

func (printingDriver) ExecContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	fmt.Println(query)
	return driver.RowsAffected(1), nil
}

func (d printingDriver) Commit() error {
	err := d.fakeDriver.Commit()
	fmt.Println("COMMIT:", err)
	return err
}
