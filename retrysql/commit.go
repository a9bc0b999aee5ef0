package retrysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/recognize"
)

// CommitError makes the result of a COMMIT safe to return to [retry.Policy.Do],
// for libraries that fit neither [Tx] nor [Run]:
//
//	return retrysql.CommitError(tx.Commit())
//
// It returns nil for nil, and err itself if the server's error proves that
// nothing was committed. Any other error it wraps in one that also matches
// [retry.ErrOutcomeUnknown], which stops this loop and those around it.
//
// Pass it only the error of the COMMIT. A connection that is lost in an earlier
// statement is safe to retry, but CommitError would call that an unknown outcome.
// Unlike Tx and Run, it cannot stop a loop inside the transaction at a deadlock.
func CommitError(err error) error {
	if err == nil || recognize.RolledBack(err) {
		return err
	}
	return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
}

// afterCommit returns the result of an attempt whose Commit returned err.
func afterCommit(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case wasEnded(ctx, err):
		return retry.Permanent(endedByFn(err)) // even with RetryOutcomeUnknown: every attempt would end so
	}
	return fmt.Errorf("commit: %w", CommitError(err))
}

// afterRollback returns the result of an attempt that failed before COMMIT. If the
// rollback fails as well, the server drops the transaction with the connection.
func afterRollback(ctx context.Context, failure, rollbackErr error) error {
	if wasEnded(ctx, rollbackErr) && !recognize.RolledBack(failure) {
		return endedByFn(failure)
	}
	return failure
}

// wasEnded reports whether the error of Commit or Rollback shows that fn had
// called one of them. Once ctx has ended, database/sql may have done so itself.
func wasEnded(ctx context.Context, err error) bool {
	return recognize.TxClosed(err) || errtree.Is(err, sql.ErrTxDone) && ctx.Err() == nil
}

func endedByFn(err error) error {
	return fmt.Errorf("fn called Commit or Rollback itself: %w: %w", retry.ErrOutcomeUnknown, err)
}
