// Package retrysql retries database/sql transactions, and never commits one twice.
//
// Serialization failures, deadlocks and lost connections are retried. Constraint
// violations, syntax errors and wrong passwords are not. When the reply to
// COMMIT is lost, nobody knows whether the transaction took effect, so it is not
// run again, and the error matches [retry.ErrOutcomeUnknown].
package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/recognize"
)

// Beginner starts transactions. *sql.DB is one. So is *sql.Conn, but that cannot
// replace a connection that has broken, and so is not retried after an attempt
// that a time limit has cut.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// Tx runs fn in a transaction and commits it, retrying the whole under p. A nil
// opts means the driver's defaults. An error or a panic in fn rolls back.
//
// fn may run more than once, so it should change nothing outside the
// transaction. It must leave Commit and Rollback to Tx, which cannot always tell
// that fn has committed, and might then run it again.
//
// A failed COMMIT matches [retry.ErrOutcomeUnknown], which also stops enclosing
// loops, unless the server's answer proves a rollback. Other errors are those of
// [retry.Policy.Do]. A nil db or fn gives one that wraps [retry.ErrInvalidPolicy].
//
// A time limit cuts a hung COMMIT only if the driver lets it. pgx does. With
// go-sql-driver/mysql, set readTimeout in the DSN. lib/pq asks the server to
// cancel, but waits for an answer for as long as the connection lasts.
func Tx(ctx context.Context, p retry.Policy, db Beginner, opts *sql.TxOptions, fn func(context.Context, *sql.Tx) error) error {
	if recognize.IsNil(db) {
		return fmt.Errorf("%w: db is nil", retry.ErrInvalidPolicy)
	}
	if fn == nil {
		return p.Do(ctx, nil)
	}
	return p.Do(ctx, func(ctx context.Context) error {
		err := attempt(ctx, db, opts, fn)
		// When ctx ends, database/sql rolls back on a goroutine that nobody can wait
		// for. On the same connection, the next BEGIN could overtake that.
		if _, single := db.(oneConnection); single && ctx.Err() != nil {
			return retry.Permanent(err)
		}
		return err
	})
}

// oneConnection is *sql.Conn, or a type that embeds it.
type oneConnection interface {
	Raw(func(driverConn any) error) error
}

func attempt(ctx context.Context, db Beginner, opts *sql.TxOptions, fn func(context.Context, *sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, opts)
	if err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	defer func() { _ = tx.Rollback() }() // for a panic
	if err := fn(ctx, tx); err != nil {
		return rollBack(ctx, tx, err)
	}
	return commit(ctx, tx)
}

func endedByFn(err error) error {
	return fmt.Errorf("fn called Commit or Rollback itself: %w: %w", retry.ErrOutcomeUnknown, err)
}

// rollBack returns the failure of fn. If the rollback fails as well, the server
// still never saw a COMMIT, and drops the transaction with the connection.
func rollBack(ctx context.Context, tx *sql.Tx, failure error) error {
	if errors.Is(tx.Rollback(), sql.ErrTxDone) && ctx.Err() == nil && !recognize.RolledBack(failure) {
		return endedByFn(failure)
	}
	return failure
}

func commit(ctx context.Context, tx *sql.Tx) error {
	// Commit would return this same error, but then it could not be told from a
	// COMMIT that was cut short on its way.
	if err := ctx.Err(); err != nil {
		return err
	}
	switch err := tx.Commit(); {
	case err == nil:
		return nil
	case recognize.RolledBack(err):
		return fmt.Errorf("commit: %w", err)
	case errors.Is(err, sql.ErrTxDone) && ctx.Err() == nil:
		return retry.Permanent(endedByFn(err)) // even with RetryOutcomeUnknown: every attempt would end so
	default:
		return fmt.Errorf("commit: %w: %w", retry.ErrOutcomeUnknown, err)
	}
}
