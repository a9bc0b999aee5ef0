package retrysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/txscope"
)

// Beginner starts transactions. *sql.DB is one. So is *sql.Conn, but that cannot
// replace a connection that has broken. Tx then stops, and an enclosing loop may
// take another. After an attempt on a *sql.Conn has timed out, neither retries,
// because the rollback may still be running.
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
// loops, unless the server's error proves a rollback. Other errors are those of
// [retry.Policy.Do]. A nil db or fn gives one that wraps [retry.ErrInvalidPolicy].
//
// A retry loop under fn's context stops at a conflict such as a deadlock, so that
// the whole transaction runs again, and not one statement of it.
//
// If no retry on the same connection can work, Tx closes the idle connections of a
// *sql.DB, so that the next attempt reconnects. That is so on a standby or an old primary,
// on a Galera node that is not ready, and when a migration has made a prepared statement
// stale. A write in a transaction that opts made read-only is permanent.
//
// A time limit interrupts a hung COMMIT only if the driver lets it. pgx does. With
// go-sql-driver/mysql, set readTimeout in the DSN. lib/pq asks the server to
// cancel, but waits for a reply for as long as the connection lasts.
func Tx(ctx context.Context, p retry.Policy, db Beginner, opts *sql.TxOptions, fn func(context.Context, *sql.Tx) error) error {
	if errtree.IsNil(db) {
		return fmt.Errorf("%w: db is nil", retry.ErrInvalidPolicy)
	}
	if fn == nil {
		return p.Do(ctx, nil)
	}
	var previous error
	return do(ctx, p, func(ctx context.Context) error {
		result := attempt(ctx, db, opts, fn)
		err := result.err
		if err == nil {
			return nil
		}
		if opts != nil && opts.ReadOnly && recognize.ReadOnly(err) {
			return retry.Permanent(err)
		}
		if recognize.BadConnection(err) {
			closeIdle(ctx, db)
		}
		if _, single := db.(oneConnection); single {
			err, previous = onOneConnection(ctx, result, previous), err
		}
		return err
	})
}

// result is how an attempt ended.
type result struct {
	err     error
	began   bool
	connErr error // from BEGIN or ROLLBACK, so it is about the connection whatever fn did
}

func attempt(ctx context.Context, db Beginner, opts *sql.TxOptions, fn func(context.Context, *sql.Tx) error) result {
	tx, err := db.BeginTx(ctx, opts)
	if err != nil {
		return result{err: fmt.Errorf("begin: %w", err), connErr: err}
	}
	defer func() { _ = tx.Rollback() }() // for a panic
	if err := txscope.Run(ctx, tx, fn); err != nil {
		rollbackErr := tx.Rollback()
		return result{err: afterRollback(ctx, err, rollbackErr), began: true, connErr: rollbackErr}
	}
	// Commit would return this same error, but then it could not be told from a
	// COMMIT that was cut short on its way.
	if err := ctx.Err(); err != nil {
		return result{err: err, began: true}
	}
	err = tx.Commit()
	if recognize.LeftOpen(err) {
		rollBackLeftover(ctx, db)
	}
	return result{err: afterCommit(ctx, err), began: true}
}
