package integration_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/servers"
)

// database is a server of the test's own, as one driver sees it.
type database struct {
	t      *testing.T
	driver string
	addr   string
	dsn    func(addr, user, password string) string
	server interface {
		Start()
		Stop()
		Crash()
		Log() string
	}
}

// eachDriver runs test with each driver, on a fresh server with the given settings.
func eachDriver(t *testing.T, test func(*testing.T, database), settings ...string) {
	t.Parallel()
	for _, driver := range []string{"pgx", "postgres", "mysql"} { // "postgres" is lib/pq
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			test(t, startDatabase(t, driver, settings...))
		})
	}
}

func startDatabase(t *testing.T, driver string, settings ...string) database {
	if driver == "mysql" {
		s := servers.StartMariaDB(t, settings...)
		return database{t, driver, s.Addr, servers.MariaDBDSN, s}
	}
	// A deadlock is otherwise noticed only after a second.
	s := servers.StartPostgres(t, append(settings, "deadlock_timeout=20ms")...)
	return database{t, driver, s.Addr, servers.PostgresDSN, s}
}

// dialect picks what suits the server.
func (d database) dialect(postgres, mariadb string) string {
	if d.driver == "mysql" {
		return mariadb
	}
	return postgres
}

func (d database) openDSN(dsn string) *sql.DB {
	db, err := sql.Open(d.driver, dsn)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (d database) openAt(addr string) *sql.DB {
	return d.openDSN(d.dsn(addr, servers.User, servers.Password))
}

// open returns a pool, having run the statements on it.
func (d database) open(statements ...string) *sql.DB {
	db := d.openAt(d.addr)
	for _, statement := range statements {
		_, err := db.ExecContext(d.t.Context(), statement)
		require.NoError(d.t, err)
	}
	return db
}

// tamperOnce starts a proxy that does action to the first message with word in it.
func (d database) tamperOnce(word string, action proxy.Action) *proxy.Proxy {
	var done atomic.Bool
	return startProxy(d.t, d.addr, func(chunk []byte, _ int) proxy.Action {
		if bytes.Contains(bytes.ToUpper(chunk), []byte(word)) && !done.Swap(true) {
			return action
		}
		return proxy.Pass
	})
}

// kill has the server end the session of tx.
func (d database) kill(tx *sql.Tx) {
	session := number(d.t, tx, d.dialect("SELECT pg_backend_pid()", "SELECT connection_id()"))
	d.open(fmt.Sprintf(d.dialect("SELECT pg_terminate_backend(%d, 60000)", "KILL %d"), session))
}

type querier interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func number(t *testing.T, q querier, query string) (n int) {
	t.Helper()
	require.NoError(t, q.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}

func exec(db *sql.DB, statement string) operation {
	return func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, statement)
		return err
	}
}
