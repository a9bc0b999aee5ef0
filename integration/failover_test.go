package integration_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retrysql"
)

// movingName connects to wherever a name points now, as DNS does for a cluster.
type movingName struct {
	driver driver.Driver
	dsn    atomic.Pointer[string]
}

func (m *movingName) Driver() driver.Driver { return m.driver }

func (m *movingName) Connect(context.Context) (driver.Conn, error) {
	return m.driver.Open(*m.dsn.Load())
}

// addUser makes a login without an administrator's exemptions.
func (d database) addUser(name string) {
	d.open(fmt.Sprintf(d.dialect("CREATE USER %s PASSWORD '%s'", "CREATE USER %s IDENTIFIED BY '%s'"), name, servers.Password),
		d.dialect("GRANT pg_read_all_data, pg_write_all_data TO ", "GRANT ALL ON app.* TO ")+name)
}

func (d database) turnReadOnly() {
	if s, ok := d.server.(*servers.Postgres); ok {
		s.Demote()
	} else {
		d.open("SET GLOBAL read_only = 1")
	}
}

// fill leaves n idle connections in the pool.
func fill(t *testing.T, db *sql.DB, n int) {
	db.SetMaxIdleConns(n)
	for range n {
		conn, err := db.Conn(t.Context())
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()
	}
}

func TestTxCommitsOnAnotherConnectionAfterAFailover(t *testing.T) {
	eachDriver(t, func(t *testing.T, old database) {
		promoted := startDatabase(t, old.driver)
		for _, d := range []database{old, promoted} {
			d.open(createLedger)
			d.addUser("app")
		}
		old.turnReadOnly()
		name := &movingName{driver: old.open().Driver()}
		name.dsn.Store(new(old.dsn(old.addr, "app", servers.Password)))
		quiet, busy := sql.OpenDB(name), sql.OpenDB(name)
		defer func() { _, _ = quiet.Close(), busy.Close() }()
		fill(t, quiet, 8) // more than there are attempts
		busy.SetMaxOpenConns(2)
		fill(t, busy, 2)

		name.dsn.Store(new(promoted.dsn(promoted.addr, "app", servers.Password)))

		twice := instant()
		twice.MaxAttempts = 2
		require.NoError(t, retrysql.Tx(t.Context(), twice, quiet, nil, addEntry))

		const callers = 16
		var running sync.WaitGroup
		for range callers {
			running.Go(func() { assert.NoError(t, retrysql.Tx(t.Context(), brisk(), busy, nil, addEntry)) })
		}
		running.Wait()

		assert.Zero(t, number(t, old.open(), countLedger))
		assert.Equal(t, 1+callers, number(t, promoted.open(), countLedger))
	})
}

func TestServerThatTurnsReadOnlyBeforeCommitHasCommittedNothing(t *testing.T) {
	t.Parallel()
	d := startDatabase(t, "mysql") // PostgreSQL lets a running transaction finish
	admin := d.open(createLedger)
	d.addUser("app")
	db := d.openDSN(d.dsn(d.addr, "app", servers.Password))

	err := retrysql.Tx(t.Context(), retry.Policy{MaxAttempts: 1}, db, nil, func(ctx context.Context, tx *sql.Tx) error {
		defer d.turnReadOnly()
		return addEntry(ctx, tx)
	})

	assert.ErrorContains(t, err, "commit: Error 1290")
	assert.Equal(t, retry.ClassTransient, retry.Classify(err))
	assert.Zero(t, number(t, admin, countLedger))
}

func TestWriteInATransactionThatAskedToBeReadOnlyIsTriedOnce(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		db := d.open(createLedger)
		err := retrysql.Tx(t.Context(), instant(), db, &sql.TxOptions{ReadOnly: true}, addEntry)
		assert.ErrorContains(t, err, "after 1 attempt")
		assert.Equal(t, 1, db.Stats().Idle, "the connection is sound")
	})
}

func TestLoneConnectionThatHasDiedEndsOnlyItsOwnLoop(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		db := d.open(createLedger)
		var inner []error
		err := instant().Do(t.Context(), func(ctx context.Context) error {
			conn, err := db.Conn(ctx)
			require.NoError(t, err)
			defer func() { _ = conn.Close() }()
			err = retrysql.Tx(ctx, instant(), conn, nil, func(ctx context.Context, tx *sql.Tx) error {
				if len(inner) == 0 {
					d.kill(tx)
				}
				return addEntry(ctx, tx)
			})
			inner = append(inner, err)
			return err
		})

		require.NoError(t, err)
		assert.Equal(t, 1, number(t, db, countLedger))
		require.Len(t, inner, 2)
		assert.ErrorContains(t, inner[0], "after 1 attempt")
		if d.driver == "pgx" { // the others tell only that the connection is bad
			assert.ErrorContains(t, inner[0], "57P01")
		}
	})
}

func TestFullPostgresThatTakesOnlyTLSIsOverloaded(t *testing.T) {
	t.Parallel()
	d := startDatabase(t, "pgx", "max_connections=10", "superuser_reserved_connections=9")
	d.addUser("app")
	d.addUser("outcast")
	d.server.(*servers.Postgres).RequireTLS("outcast")
	prefer := func(user, password string) *sql.DB {
		return d.openDSN(strings.Replace(d.dsn(d.addr, user, password), "disable", "prefer", 1))
	}
	hog := prefer("app", servers.Password)
	require.NoError(t, hog.PingContext(t.Context()))

	ping := prefer("app", servers.Password).PingContext
	err := ping(t.Context())
	require.ErrorContains(t, err, "53300")
	require.ErrorContains(t, err, "28000")
	recovers(t, retry.ClassOverloaded, ping, func() { require.NoError(t, hog.Close()) })

	triedOnce(t, "28P01", prefer("app", "wrong").PingContext)
	triedOnce(t, "28000", prefer("outcast", servers.Password).PingContext)
	triedOnce(t, "no encryption", d.open().PingContext)
	// A host that is down has not provoked the other's refusal.
	triedOnce(t, "no encryption", d.openAt(servers.FreeAddr(t)+","+d.addr).PingContext)
}

func TestSerializableTransactionMovesOffAStandby(t *testing.T) {
	t.Parallel()
	standby, primary := startDatabase(t, "pgx"), startDatabase(t, "pgx")
	standby.turnReadOnly()
	for _, standby.driver = range []string{"pgx", "postgres"} {
		for _, readOnly := range []bool{false, true} {
			name := &movingName{driver: standby.open().Driver()}
			name.dsn.Store(new(standby.dsn(standby.addr, servers.User, servers.Password)))
			db := sql.OpenDB(name)
			fill(t, db, 8)
			name.dsn.Store(new(primary.dsn(primary.addr, servers.User, servers.Password)))

			opts := &sql.TxOptions{Isolation: sql.LevelSerializable, ReadOnly: readOnly}
			assert.NoError(t, retrysql.Tx(t.Context(), instant(), db, opts, func(_ context.Context, tx *sql.Tx) error {
				assert.Zero(t, number(t, tx, "SELECT pg_is_in_recovery()::int"))
				return nil
			}), "%s, read-only %v", standby.driver, readOnly)
			require.NoError(t, db.Close())
		}
	}
}
