package clients_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/servers"
)

func dsn(addr string) string { return servers.PostgresDSN(addr, servers.User, servers.Password) }

func openPool(t *testing.T, dsn string, statements ...string) *pgxpool.Pool {
	pool, err := pgxpool.New(context.Background(), dsn)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	for _, statement := range statements {
		require.NoError(t, errOf(pool.Exec(t.Context(), statement)))
	}
	return pool
}

func openSqlx(t *testing.T, dsn string) *sqlx.DB {
	db := sqlx.MustOpen("pgx", dsn)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func openGORM(t *testing.T, dsn string) *gorm.DB {
	db, err := gorm.Open(postgres.New(postgres.Config{Conn: openSqlx(t, dsn).DB}),
		&gorm.Config{Logger: logger.Discard, TranslateError: true, DisableAutomaticPing: true})
	require.NoError(t, err)
	return db
}

func numbers(t *testing.T, pool *pgxpool.Pool, query string) []int {
	rows, err := pool.Query(t.Context(), query)
	require.NoError(t, err)
	all, err := pgx.CollectRows(rows, pgx.RowTo[int])
	require.NoError(t, err)
	return all
}

// transactor runs statements in one transaction, by one of the manual's recipes.
type transactor func(p retry.Policy, statements ...string) error

func inTurn(statements []string, run func(string) error) error {
	for _, statement := range statements {
		if err := run(statement); err != nil {
			return err
		}
	}
	return nil
}

// eachLibrary gives test a fresh server, and a way to reach it, perhaps through a proxy.
func eachLibrary(t *testing.T, test func(t *testing.T, server *servers.Postgres, open func(addr string) transactor)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, string) transactor{
		"pgx": func(t *testing.T, dsn string) transactor {
			pool := openPool(t, dsn)
			return func(p retry.Policy, statements ...string) error {
				return withPgx(t.Context(), p, pool, func(ctx context.Context, tx pgx.Tx) error {
					return inTurn(statements, func(s string) error { return errOf(tx.Exec(ctx, s)) })
				})
			}
		},
		"sqlx": func(t *testing.T, dsn string) transactor {
			db := openSqlx(t, dsn)
			return func(p retry.Policy, statements ...string) error {
				return withSqlx(t.Context(), p, db, func(ctx context.Context, tx *sqlx.Tx) error {
					return inTurn(statements, func(s string) error { return errOf(tx.ExecContext(ctx, s)) })
				})
			}
		},
		"GORM": func(t *testing.T, dsn string) transactor {
			db := openGORM(t, dsn)
			return func(p retry.Policy, statements ...string) error {
				return withGORM(t.Context(), p, db, func(_ context.Context, tx *gorm.DB) error {
					return inTurn(statements, func(s string) error { return tx.Exec(s).Error })
				})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, servers.StartPostgres(t, "deadlock_timeout=20ms"), func(addr string) transactor { return open(t, dsn(addr)) })
		})
	}
}

// randomCuts breaks one message in 50, half of them before the server has seen
// them and half after.
func randomCuts() proxy.Rule {
	var mu sync.Mutex
	r := rand.New(rand.NewPCG(1, 2))
	return func([]byte, int) proxy.Action {
		mu.Lock()
		defer mu.Unlock()
		switch r.IntN(100) {
		case 0:
			return proxy.Cut
		case 1:
			return proxy.LoseReply
		}
		return proxy.Pass
	}
}

func TestTransfersUnderRandomCutsApplyAtMostOnce(t *testing.T) {
	const transfers, workers, accounts = 1000, 4, 10
	eachLibrary(t, func(t *testing.T, server *servers.Postgres, open func(string) transactor) {
		direct := openPool(t, dsn(server.Addr), "CREATE TABLE ledger (id int, source int, target int)", // no key, so that a repeat would show
			fmt.Sprintf("CREATE TABLE accounts AS SELECT generate_series(0, %d) AS id, 0 AS balance", accounts-1))
		transact := open(startProxy(t, server.Addr, randomCuts()))

		var retries atomic.Int32
		p := instant()
		p.MaxAttempts = 100
		p.OnRetry = func(context.Context, retry.Attempt, time.Duration) { retries.Add(1) }
		var results [transfers]error
		var running sync.WaitGroup
		for worker := range workers {
			running.Go(func() {
				for id := worker; id < transfers; id += workers {
					pair := rand.New(rand.NewPCG(3, uint64(id))).Perm(accounts)
					results[id] = transact(p,
						fmt.Sprintf("UPDATE accounts SET balance = balance - %d WHERE id = %d", id, pair[0]),
						fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", id, pair[1]),
						fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d, %d)", id, pair[0], pair[1]))
				}
			})
		}
		running.Wait()

		var applied [transfers]int
		for _, id := range numbers(t, direct, "SELECT id FROM ledger") {
			applied[id]++
		}
		var inDoubt, appliedInDoubt int
		for id, err := range results {
			if err == nil {
				assert.Equal(t, 1, applied[id], "transfer %d succeeded", id)
				continue
			}
			assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
			assert.LessOrEqual(t, applied[id], 1, "transfer %d: %v", id, err)
			inDoubt, appliedInDoubt = inDoubt+1, appliedInDoubt+applied[id]
		}
		assert.Empty(t, numbers(t, direct, `SELECT id FROM accounts a WHERE balance <>
			(SELECT sum(CASE a.id WHEN target THEN id WHEN source THEN -id ELSE 0 END) FROM ledger)`))
		assert.Positive(t, inDoubt, "no cut has hit a COMMIT")
		t.Logf("%d retries; %d unknown outcomes, of which %d were applied", retries.Load(), inDoubt, appliedInDoubt)
	})
}

func TestOnlyAnAnswerToCommitProvesItsOutcome(t *testing.T) {
	eachLibrary(t, func(t *testing.T, server *servers.Postgres, open func(string) transactor) {
		direct := openPool(t, dsn(server.Addr), "CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
		transact := open(startProxy(t, server.Addr, loseReplies("commit", 1)))

		assert.ErrorIs(t, transact(instant(), "INSERT INTO t VALUES (1)"), retry.ErrOutcomeUnknown)

		err := transact(instant(), "INSERT INTO t VALUES (1)")
		judged(t, permanent, "duplicate", err)
		assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.Equal(t, []int{1}, numbers(t, direct, "SELECT id FROM t"))
	})
}

func TestRunEndsEachTransactionAndKeepsItsConnection(t *testing.T) {
	t.Parallel()
	server := servers.StartPostgres(t)
	var commits atomic.Int32
	pool := openPool(t, dsn(startProxy(t, server.Addr, func(chunk []byte, _ int) proxy.Action {
		commits.Add(int32(bytes.Count(chunk, []byte("commit"))))
		return proxy.Pass
	})), "CREATE TABLE t (id int)")
	run := func(end func(ctx context.Context, tx pgx.Tx, cancel func()) error) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		return withSerializablePgx(ctx, instant(), pool, func(ctx context.Context, tx pgx.Tx) error {
			require.NoError(t, errOf(tx.Exec(ctx, "INSERT INTO t VALUES (1)")))
			return end(ctx, tx, cancel)
		})
	}

	assert.ErrorIs(t, run(func(context.Context, pgx.Tx, func()) error { return assert.AnError }), assert.AnError)
	assert.Panics(t, func() { _ = run(func(context.Context, pgx.Tx, func()) error { panic("boom") }) })
	err := run(func(_ context.Context, _ pgx.Tx, cancel func()) error { cancel(); return nil })
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.Zero(t, commits.Load())

	err = run(func(ctx context.Context, tx pgx.Tx, _ func()) error { _, _ = tx.Exec(ctx, "SELEKT"); return nil })
	assert.ErrorIs(t, err, pgx.ErrTxCommitRollback)
	assert.Equal(t, unknown, retry.Classify(err))
	assert.Empty(t, numbers(t, pool, "SELECT id FROM t"))

	for _, result := range []error{nil, assert.AnError} {
		err = run(func(ctx context.Context, tx pgx.Tx, _ func()) error { return errors.Join(tx.Commit(ctx), result) })
		assert.ErrorContains(t, err, "fn called Commit or Rollback itself")
	}
	assert.Len(t, numbers(t, pool, "SELECT id FROM t"), 2)
	assert.Zero(t, pool.Stat().AcquiredConns())
	assert.EqualValues(t, 1, pool.Stat().NewConnsCount())
}

func TestPoolFollowsAFailoverOnceItIsReset(t *testing.T) {
	t.Parallel()
	old, promoted := servers.StartPostgres(t), servers.StartPostgres(t)
	writable := openPool(t, dsn(promoted.Addr), "CREATE TABLE t (id int)")
	pool := openPool(t, dsn(old.Addr+","+promoted.Addr)+"&target_session_attrs=read-write",
		"CREATE TABLE t (id int)", "SET default_transaction_read_only = on") // the pooled session, as after a reload
	openPool(t, dsn(old.Addr), "ALTER DATABASE postgres SET default_transaction_read_only = on") // and all new ones
	insert := func(ctx context.Context, tx pgx.Tx) error { return errOf(tx.Exec(ctx, "INSERT INTO t VALUES (1)")) }

	judged(t, transient, "25006", withPgx(t.Context(), instant(), pool, insert))
	judged(t, transient, "read only connection", errOf(pgx.Connect(t.Context(), dsn(old.Addr)+"&target_session_attrs=read-write")))

	require.NoError(t, withPgx(t.Context(), resetOnFailover(instant(), pool), pool, insert))
	assert.Equal(t, []int{1}, numbers(t, writable, "SELECT id FROM t"))
}

func TestErrorsOfPgxAndGORMThemselves(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), servers.StartPostgres(t)
	pool := openPool(t, dsn(server.Addr), "CREATE TABLE things (id int PRIMARY KEY)", "INSERT INTO things VALUES (1)")
	judged(t, permanent, "no rows", pool.QueryRow(ctx, "SELECT 1 WHERE false").Scan(new(int)))
	judged(t, permanent, "cannot parse", errOf(pgx.ParseConfig(dsn(server.Addr)+"&connect_timeout=soon")))
	pool.Close()
	judged(t, permanent, "closed pool", pool.Ping(ctx))

	conn, err := pgx.Connect(ctx, dsn(server.Addr))
	require.NoError(t, err)
	require.NoError(t, conn.Close(ctx))
	judged(t, dropped, "conn closed", conn.Ping(ctx))

	type thing struct{ ID int }
	db := openGORM(t, dsn(server.Addr))
	judged(t, permanent, "record not found", db.First(&thing{}, 2).Error)
	judged(t, permanent, "duplicated key", db.Create(&thing{ID: 1}).Error)
	judged(t, permanent, "duplicated key", gorm.ErrDuplicatedKey)
	judged(t, permanent, "WHERE conditions", db.Delete(&thing{}).Error)
}
