package clients_test

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"gorm.io/gorm"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// These are the manual's recipes. postgres_test.go runs them.

func withPgx(ctx context.Context, policy retry.Policy, pool *pgxpool.Pool, work func(context.Context, pgx.Tx) error) error {
	return retrysql.Run(ctx, policy, pool.Begin, work)
}

func withSerializablePgx(ctx context.Context, policy retry.Policy, pool *pgxpool.Pool, work func(context.Context, pgx.Tx) error) error {
	begin := func(ctx context.Context) (pgx.Tx, error) {
		return pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.Serializable})
	}
	return retrysql.Run(ctx, policy, begin, work)
}

func withSqlx(ctx context.Context, policy retry.Policy, db *sqlx.DB, work func(context.Context, *sqlx.Tx) error) error {
	return policy.Do(ctx, func(ctx context.Context) error {
		tx, err := db.BeginTxx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if err := work(ctx, tx); err != nil {
			return err
		}
		return retrysql.CommitError(tx.Commit())
	})
}

func withGORM(ctx context.Context, policy retry.Policy, db *gorm.DB, work func(*gorm.DB) error) error {
	return policy.Do(ctx, func(ctx context.Context) error {
		tx := db.WithContext(ctx).Begin()
		if tx.Error != nil {
			return tx.Error
		}
		defer tx.Rollback()
		if err := work(tx); err != nil {
			return err
		}
		return retrysql.CommitError(tx.Commit().Error)
	})
}

func resetOnFailover(policy retry.Policy, pool *pgxpool.Pool) retry.Policy {
	policy.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
		var e *pgconn.PgError
		if errors.As(failed.Err, &e) && e.Code == "25006" {
			pool.Reset()
		}
	}
	return policy
}
