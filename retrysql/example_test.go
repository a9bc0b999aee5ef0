package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

func ExampleTx() {
	db := openDatabase()
	defer func() { _ = db.Close() }()

	policy := retry.Policy{Backoff: retry.Exponential{Base: 20 * time.Millisecond}}
	opts := &sql.TxOptions{Isolation: sql.LevelSerializable}
	err := retrysql.Tx(context.Background(), policy, db, opts, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance - 10 WHERE id = 1"); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + 10 WHERE id = 2")
		return err
	})

	switch {
	case errors.Is(err, retry.ErrOutcomeUnknown):
		fmt.Println("it may have committed, so look before trying again:", err)
	case err != nil:
		fmt.Println("nothing was committed:", err)
	}
	// Output:
	// UPDATE accounts SET balance = balance - 10 WHERE id = 1
	// UPDATE accounts SET balance = balance + 10 WHERE id = 2
	// COMMIT: SQLSTATE 40001
	// UPDATE accounts SET balance = balance - 10 WHERE id = 1
	// UPDATE accounts SET balance = balance + 10 WHERE id = 2
	// COMMIT: <nil>
}

// Tx stands in for pgx.Tx.
type Tx struct{}

func (Tx) Commit(context.Context) error   { fmt.Println("COMMIT"); return nil }
func (Tx) Rollback(context.Context) error { fmt.Println("ROLLBACK"); return nil }

// With pgx, pass pool.Begin, and a function that takes a pgx.Tx.
func ExampleRun() {
	begin := func(context.Context) (Tx, error) { fmt.Println("BEGIN"); return Tx{}, nil }
	statementErr := io.ErrUnexpectedEOF // the first connection breaks

	policy := retry.Policy{Backoff: retry.Exponential{Base: 20 * time.Millisecond}}
	err := retrysql.Run(context.Background(), policy, begin, func(context.Context, Tx) error {
		defer func() { statementErr = nil }()
		return statementErr
	})

	fmt.Println(err)
	// Output:
	// BEGIN
	// ROLLBACK
	// BEGIN
	// COMMIT
	// <nil>
}

// sqlTx lends a context to the methods of a transaction that take none.
type sqlTx struct{ *sql.Tx }

func (tx sqlTx) Commit(context.Context) error   { return tx.Tx.Commit() }
func (tx sqlTx) Rollback(context.Context) error { return tx.Tx.Rollback() }

// A small adapter makes any library's transaction fit Run.
func ExampleTransaction() {
	db := openDatabase()
	defer func() { _ = db.Close() }()
	begin := func(ctx context.Context) (sqlTx, error) {
		tx, err := db.BeginTx(ctx, nil)
		return sqlTx{tx}, err
	}

	policy := retry.Policy{Backoff: retry.Exponential{Base: 20 * time.Millisecond}}
	err := retrysql.Run(context.Background(), policy, begin, func(ctx context.Context, tx sqlTx) error {
		_, err := tx.ExecContext(ctx, "DELETE FROM sessions WHERE expires < NOW()")
		return err
	})
	fmt.Println(err)
	// Output:
	// DELETE FROM sessions WHERE expires < NOW()
	// COMMIT: SQLSTATE 40001
	// DELETE FROM sessions WHERE expires < NOW()
	// COMMIT: <nil>
	// <nil>
}

func ExampleCommitError() {
	commit := func() error { return io.ErrUnexpectedEOF } // tx.Commit, when the reply is lost

	err := retry.Do(context.Background(), func(context.Context) error {
		fmt.Println("running the statements")
		return retrysql.CommitError(commit())
	})

	if errors.Is(err, retry.ErrOutcomeUnknown) {
		fmt.Println("it may have committed: look before trying again")
	}
	// Output:
	// running the statements
	// it may have committed: look before trying again
}
