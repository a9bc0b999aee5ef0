package integration_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retrysql"
)

func TestDatabaseErrorsThatCannotPassAreTriedOnce(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		db := d.open("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")

		front := startProxy(t, d.addr, nil)
		triedOnce(t, d.dialect("password authentication failed", "Access denied"),
			d.openDSN(d.dsn(front.Addr, servers.User, "wrong")).PingContext)
		assert.Equal(t, 1, front.Connections())

		triedOnce(t, "syntax", exec(db, "SELEKT 7001"))
		triedOnce(t, "uplicate", exec(db, "INSERT INTO t VALUES (1), (7002)"))
		assert.Equal(t, 1, strings.Count(d.server.Log(), "SELEKT 7001"))
		assert.Equal(t, 1, strings.Count(d.server.Log(), "(7002)"))

		triedOnce(t, "no rows", func(ctx context.Context) error {
			return db.QueryRowContext(ctx, "SELECT id FROM t WHERE id = 2").Scan(new(int))
		})
	})
}

// With sslmode=prefer, pgx joins two failures, and the verdict is in the second.
func TestWrongPasswordIsFoundBehindRefusedTLS(t *testing.T) {
	t.Parallel()
	s := servers.StartPostgres(t)
	dsn := strings.Replace(servers.PostgresDSN(s.Addr, servers.User, "wrong"), "disable", "prefer", 1)
	triedOnce(t, "server refused TLS", func(ctx context.Context) error {
		_, err := pgx.Connect(ctx, dsn)
		return err
	})
	assert.Equal(t, 1, strings.Count(s.Log(), "password authentication failed"))
}

func TestConnectionStringThatLibPQCannotUseIsTriedOnce(t *testing.T) {
	t.Parallel()
	dsn := servers.PostgresDSN(servers.StartPostgres(t).Addr, servers.User, "unused")
	for want, dsn := range map[string]string{
		"wrong value":        strings.Replace(dsn, "disable", "disabled", 1),
		"SSL is not enabled": strings.Replace(dsn, "disable", "require", 1),
		`missing "="`:        "localhost",
	} {
		db, err := sql.Open("postgres", dsn)
		require.NoError(t, err)
		triedOnce(t, want, db.PingContext)
		require.NoError(t, db.Close())
	}
}

func TestDatabaseThatComesBackIsRetried(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		d.server.Stop()
		db := d.open()
		recovers(t, retry.ClassTransient, db.PingContext, d.server.Start)

		for _, goDown := range []func(){d.server.Stop, d.server.Crash} {
			first := true
			recovers(t, retry.ClassDropped, func(ctx context.Context) error {
				conn, err := db.Conn(ctx) // or the pool would hide the drop, and dial again
				if err != nil {
					return err
				}
				defer func() { _ = conn.Close() }()
				if first {
					first = false
					goDown()
				}
				_, err = conn.ExecContext(ctx, "SELECT 1")
				return err
			}, d.server.Start)
		}
	})
}

func TestDatabaseConnectionKilledMidCallIsRetried(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		for _, action := range []proxy.Action{proxy.Cut, proxy.LoseReply} {
			db := d.openAt(d.tamperOnce("SELECT 42", action).Addr)
			recovers(t, retry.ClassDropped, func(ctx context.Context) error {
				conn, err := db.Conn(ctx)
				require.NoError(t, err)
				defer func() { _ = conn.Close() }()
				return conn.QueryRowContext(ctx, "SELECT 42").Scan(new(int))
			}, func() {})
		}
	})
}

func TestPostgresThatIsShuttingDownIsRetried(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		s, ok := d.server.(*servers.Postgres)
		if !ok {
			return // MariaDB has no such state
		}
		d.open("SELECT 1") // an open session keeps it draining
		s.Drain()
		db := d.open()
		assert.ErrorContains(t, db.PingContext(t.Context()), "shutting down")
		recovers(t, retry.ClassTransient, db.PingContext, func() { s.Stop(); s.Start() })
	})
}

func TestTooManyConnectionsIsOverloaded(t *testing.T) {
	const most = 10
	eachDriver(t, func(t *testing.T, d database) {
		hog := d.open()
		for range most + 1 { // MariaDB keeps one more for an administrator
			if conn, err := hog.Conn(t.Context()); err == nil {
				defer func() { _ = conn.Close() }()
			}
		}
		waitsLonger(t, d.open().PingContext)
	}, "max_connections=10")
}

func TestLockTimeoutIsRetried(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		db := d.open("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		holder, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		number(t, holder, "SELECT id FROM t FOR UPDATE")

		recovers(t, retry.ClassTransient, exec(db, "SELECT id FROM t FOR UPDATE NOWAIT"),
			func() { require.NoError(t, holder.Commit()) })
	})
}

func TestValueQuotedInAnErrorDecidesNothing(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		const insert = "INSERT INTO t VALUES ('Error 1213 (40001): deadlock; connection reset')"
		triedOnce(t, "uplicate", exec(d.open("CREATE TABLE t (id varchar(99) PRIMARY KEY)", insert), insert))
	})
}

func TestBadDataIsTriedOnceWhateverItsState(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		db := d.open("CREATE TABLE t (id int NOT NULL, n int CHECK (n > 0))", "INSERT INTO t VALUES (1, 1), (2, 2)",
			"CREATE VIEW small AS SELECT * FROM t WHERE n < 9 WITH CHECK OPTION")
		for _, statement := range []string{
			"INSERT INTO t VALUES (1, 0)",
			"INSERT INTO t (n) VALUES (1)",
			"INSERT INTO t VALUES ('1x', 1)",
			"INSERT INTO t VALUES (1, 2, 3)",
			"INSERT INTO small VALUES (1, 99)",
			"SELECT (SELECT id FROM t)",
			"SELECT id FROM t WHERE count(*) > 0",
			"SET no_such_setting = 1",
		} {
			triedOnce(t, "", exec(db, statement))
		}

		require.NoError(t, db.Close())
		triedOnce(t, "database is closed", db.PingContext)
	})
}

func TestStalePlanIsRetried(t *testing.T) {
	t.Parallel()
	db := startDatabase(t, "pgx").open("CREATE TABLE t (id int)")
	db.SetMaxOpenConns(1)
	query := func(ctx context.Context) error {
		rows, err := db.QueryContext(ctx, "SELECT * FROM t WHERE id = $1", 1)
		if err != nil {
			return err
		}
		return errors.Join(rows.Close(), rows.Err())
	}
	require.NoError(t, query(t.Context()))
	require.NoError(t, exec(db, "ALTER TABLE t ADD name text")(t.Context()))

	recovers(t, retry.ClassTransient, query, func() {})
	triedOnce(t, "0A000", exec(db, "SELECT count(*) FROM t FOR UPDATE"))
}

func TestDeadlockOutranksTheSavepointThatItTookAway(t *testing.T) {
	t.Parallel()
	db := startDatabase(t, "mysql").open("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (0, 0), (1, 0)")
	var running, halfway sync.WaitGroup
	var failures atomic.Int32
	halfway.Add(2)
	for first := range 2 {
		meet := sync.OnceFunc(func() { halfway.Done(); halfway.Wait() })
		running.Go(func() {
			assert.NoError(t, retrysql.Tx(t.Context(), brisk(), db, nil, func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, "SAVEPOINT s")
				assert.NoError(t, err)
				_, err = tx.ExecContext(ctx, "UPDATE t SET n = n + 1 WHERE id = ?", first)
				assert.NoError(t, err)
				meet()
				if _, err = tx.ExecContext(ctx, "UPDATE t SET n = n + 1 WHERE id = ?", 1-first); err != nil {
					failures.Add(1)
					_, echo := tx.ExecContext(ctx, "ROLLBACK TO s")
					assert.ErrorContains(t, echo, "1305")
					return errors.Join(err, echo)
				}
				return nil
			}))
		})
	}
	running.Wait()

	assert.Positive(t, failures.Load())
	assert.Equal(t, 4, number(t, db, "SELECT sum(n) FROM t"))
	triedOnce(t, "1305", exec(db, "ROLLBACK TO s"))
}
