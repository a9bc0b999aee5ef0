package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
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

// transact runs fn in a transaction whose first COMMIT fails with commitErr, and counts the COMMITs.
type transact func(ctx context.Context, p retry.Policy, commitErr error, fn func() error) (commits int, err error)

// eachEntryPoint runs check on Tx with a pool, on Tx with one connection, and on Run.
func eachEntryPoint(t *testing.T, check func(*testing.T, transact)) {
	for _, name := range []string{"sql.DB", "sql.Conn", "Run"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				check(t, func(ctx context.Context, p retry.Policy, commitErr error, fn func() error) (int, error) {
					if name == "Run" {
						tx := &fakeTx{commitErr: commitErr}
						err := retrysql.Run(ctx, p, tx.begin, func(context.Context, *fakeTx) error { return fn() })
						return tx.commits, err
					}
					d := &fakeDriver{commitErr: commitErr}
					pool := sql.OpenDB(d)
					defer func() { assert.NoError(t, pool.Close()) }()
					var db retrysql.Beginner = pool
					if name == "sql.Conn" {
						conn, err := pool.Conn(ctx)
						require.NoError(t, err)
						defer func() { _ = conn.Close() }() // a cancellation may have closed it
						db = conn
					}
					err := retrysql.Tx(ctx, p, db, nil, func(context.Context, *sql.Tx) error { return fn() })
					return d.commits, err
				})
			})
		})
	}
}

func requeued(err error) bool {
	_, giveUp := retry.Policy{}.Next(retry.Attempt{Number: 1, Err: err})
	return giveUp == nil
}

func TestShutdownLetsTheRunningTransactionCommitAndStartsNoOther(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, run transact) {
		for _, tt := range []struct {
			commitErr error
			reason    retry.Reason
		}{
			{nil, 0},
			{stateError("40001"), retry.ReasonShutdown},
			{stateError("23505"), retry.ReasonPermanent},
			{io.EOF, retry.ReasonPermanent}, // an unknown outcome
		} {
			shutdown := make(chan struct{})
			commits, err := run(t.Context(), retry.Policy{Shutdown: shutdown}, tt.commitErr, func() error { close(shutdown); return nil })

			assert.Equal(t, 1, commits)
			require.ErrorIs(t, err, tt.commitErr)
			if e := new(retry.Error); errors.As(err, &e) {
				assert.Equal(t, tt.reason, e.Reason)
				assert.Equal(t, tt.reason == retry.ReasonShutdown, requeued(err), err)
			}
		}
	})
}

func TestAThrottledCallInATransactionIsRetriedOnlyByAPolicyThatCanWait(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, run transact) {
		for _, reason := range []retry.Reason{retry.ReasonThrottled, retry.ReasonShutdown} {
			for maxRetryAfter, wantCommits := range map[time.Duration]int{0: 0, time.Hour: 1} {
				results := []error{&retry.Error{Reason: reason, Err: io.EOF}, nil}
				commits, err := run(t.Context(), retry.Policy{MaxRetryAfter: maxRetryAfter}, nil, func() (err error) {
					err, results = results[0], results[1:]
					return err
				})
				assert.Equal(t, wantCommits, commits)
				assert.Equal(t, wantCommits == 0, requeued(err), err)
			}
		}
	})
}

func TestAQueueRetriesATransactionThatWasCancelledBeforeItsCommit(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, run transact) {
		for failure, want := range map[error]bool{
			nil:              true,
			context.Canceled: true,
			fmt.Errorf("update: %w", context.Canceled): true,
			sql.ErrTxDone:           true, // from a statement that takes no context
			stateError("57014"):     true, // from lib/pq, which has the server cancel
			io.EOF:                  true,
			stateError("23505"):     false,
			retry.Permanent(io.EOF): false,
			retry.ErrOutcomeUnknown: false,
		} {
			ctx, cancel := context.WithCancel(t.Context())
			commits, err := run(ctx, retry.Policy{}, nil, func() error { cancel(); synctest.Wait(); return failure })
			assert.Zero(t, commits)
			require.ErrorIs(t, err, context.Canceled)
			assert.Equal(t, want, requeued(err), err)
		}
	})
}

// The cancelled attempt's rollback could overtake the next BEGIN.
func TestAnEnclosingLoopDoesNotReuseAConnectionAfterACancellation(t *testing.T) {
	for _, failure := range []error{context.Canceled, io.EOF, sql.ErrTxDone, retry.Transient(io.EOF)} {
		conn, err := sql.OpenDB(&fakeDriver{}).Conn(t.Context())
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		results := []error{stateError("40001"), failure}
		err = retrysql.Tx(ctx, retry.Policy{Clock: retrytest.NewClock()}, conn, nil, func(context.Context, *sql.Tx) (err error) {
			if err, results = results[0], results[1:]; len(results) == 0 {
				cancel()
			}
			return err
		})
		cancel()
		assert.Equal(t, retry.ClassPermanent, retry.Classify(err), err)
	}
}
