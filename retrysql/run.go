package retrysql

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/steer"
	"github.com/retry/retry/internal/txscope"
)

// Transaction is what [Run] needs of a transaction. pgx.Tx is one.
type Transaction interface {
	Commit(context.Context) error
	Rollback(context.Context) error
}

// rollbackTimeout keeps a silent server from holding the caller for ever.
const rollbackTimeout = 5 * time.Second

// Run is [Tx] for pgx, and for other libraries whose Commit and Rollback take a
// context. Each attempt calls begin, runs fn and commits:
//
//	err := retrysql.Run(ctx, policy, pool.Begin, fn)
//
// fn may run more than once, so it should change nothing outside the transaction,
// and it must leave Commit and Rollback to Run. A failed COMMIT is judged by
// [CommitError], and none is sent once the attempt's context has ended.
//
// An error, a panic or a failed COMMIT is followed by Rollback, even if ctx has
// ended. Rollback gets ctx's values and a timeout of 5 s, so a server that has
// gone silent can delay Run for that long past a deadline.
//
// As in Tx, a retry loop under fn's context stops at a conflict. Unlike Tx, Run
// cannot close a pool's idle connections after a failover: do that in OnRetry.
//
// Begin on a pool: a single connection that has broken fails every further attempt.
// A nil begin, fn or transaction gives an error that wraps [retry.ErrInvalidPolicy].
func Run[T Transaction](ctx context.Context, p retry.Policy, begin func(context.Context) (T, error), fn func(context.Context, T) error) error {
	if begin == nil {
		return fmt.Errorf("%w: begin is nil", retry.ErrInvalidPolicy)
	}
	if fn == nil {
		return p.Do(ctx, nil)
	}
	return do(ctx, p, func(ctx context.Context) error {
		tx, err := begin(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("begin: %w", err)
		case errtree.IsNil(tx):
			return fmt.Errorf("%w: begin returned neither a transaction nor an error", retry.ErrInvalidPolicy)
		}
		return finish(ctx, tx, fn)
	})
}

// do is p.Do for attempts that each begin a transaction. It goes on after a conflict even
// inside another transaction: to stop would repeat that one, and what it has committed elsewhere.
func do(ctx context.Context, p retry.Policy, attempt func(context.Context) error) error {
	return p.Do(ctx, func(ctx context.Context) error {
		if err := attempt(ctx); err != nil {
			return &steer.Result{Err: err, OwnTransaction: true}
		}
		return nil
	})
}

// finish runs fn in tx, and ends tx one way or the other.
func finish[T Transaction](ctx context.Context, tx T, fn func(context.Context, T) error) error {
	open := true
	defer func() {
		if open { // after a panic, or a refused COMMIT, which need not end the transaction
			_ = rollBack(ctx, tx)
		}
	}()
	err := txscope.Run(ctx, tx, fn)
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		open = false
		return afterRollback(ctx, err, rollBack(ctx, tx))
	}
	err = tx.Commit(ctx)
	open = err != nil
	return afterCommit(ctx, err)
}

func rollBack(ctx context.Context, tx Transaction) error {
	ctx, cancel := rollbackContext(ctx)
	defer cancel()
	return tx.Rollback(ctx)
}

// rollbackContext outlasts ctx. On an ended context database/sql sends nothing, and pgx closes the connection.
func rollbackContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
}
