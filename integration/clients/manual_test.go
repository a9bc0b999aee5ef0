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

type sqlxTx struct{ *sqlx.Tx }

func (tx sqlxTx) Commit(context.Context) error   { return tx.Tx.Commit() }
func (tx sqlxTx) Rollback(context.Context) error { return tx.Tx.Rollback() }

func withSqlx(ctx context.Context, policy retry.Policy, db *sqlx.DB, work func(context.Context, *sqlx.Tx) error) error {
	begin := func(ctx context.Context) (sqlxTx, error) {
		tx, err := db.BeginTxx(ctx, nil)
		return sqlxTx{tx}, err
	}
	return retrysql.Run(ctx, policy, begin, func(ctx context.Context, tx sqlxTx) error { return work(ctx, tx.Tx) })
}

type gormTx struct{ db *gorm.DB }

func (tx gormTx) Commit(context.Context) error   { return tx.db.Commit().Error }
func (tx gormTx) Rollback(context.Context) error { return tx.db.Rollback().Error }

func withGORM(ctx context.Context, policy retry.Policy, db *gorm.DB, work func(context.Context, *gorm.DB) error) error {
	begin := func(ctx context.Context) (gormTx, error) {
		tx := db.WithContext(ctx).Begin()
		return gormTx{tx}, tx.Error
	}
	return retrysql.Run(ctx, policy, begin, func(ctx context.Context, tx gormTx) error { return work(ctx, tx.db) })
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
