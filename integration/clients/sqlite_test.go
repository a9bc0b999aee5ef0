package clients_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// careless is mattn's driver, except that a refused COMMIT leaves the transaction open, as in SQLite itself.
type (
	careless     struct{ sqlite3.SQLiteDriver }
	carelessConn struct{ *sqlite3.SQLiteConn }
	carelessTx   struct {
		driver.Tx
		conn carelessConn
	}
)

func init() { sql.Register("careless", &careless{}) }

func (d *careless) Open(name string) (driver.Conn, error) {
	conn, err := d.SQLiteDriver.Open(name)
	if err != nil {
		return nil, err
	}
	return carelessConn{conn.(*sqlite3.SQLiteConn)}, nil
}

func (c carelessConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	tx, err := c.SQLiteConn.BeginTx(ctx, opts)
	return carelessTx{tx, c}, err
}

func (tx carelessTx) Commit() error {
	return errOf(tx.conn.ExecContext(context.Background(), "COMMIT", nil))
}

func eachSQLite(t *testing.T, test func(t *testing.T, open func(options string) *sql.DB)) {
	for _, name := range []string{"sqlite3", "sqlite", "careless"} { // mattn, modernc
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "db")
			open := func(options string) *sql.DB {
				db, err := sql.Open(name, "file:"+path+"?_busy_timeout=0"+options)
				require.NoError(t, err)
				t.Cleanup(func() { assert.NoError(t, db.Close()) })
				return db
			}
			require.NoError(t, errOf(open("").Exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")))
			test(t, open)
		})
	}
}

func TestSQLite(t *testing.T) {
	eachSQLite(t, func(t *testing.T, open func(string) *sql.DB) {
		db := open("")
		judged(t, permanent, "syntax", errOf(db.Exec("SELEKT")))
		judged(t, permanent, "UNIQUE", errOf(db.Exec("INSERT INTO t VALUES (1)")))
		judged(t, permanent, "readonly", errOf(open("&mode=ro").Exec("INSERT INTO t VALUES (2)")))

		writer, err := db.Begin()
		require.NoError(t, err)
		defer func() { _ = writer.Rollback() }()
		require.NoError(t, errOf(writer.Exec("INSERT INTO t VALUES (2)")))
		busy, echo := errOf(db.Exec("INSERT INTO t VALUES (3)")), errOf(db.Exec("ROLLBACK"))
		judged(t, transient, "locked", busy)
		judged(t, permanent, "no transaction is active", echo)
		judged(t, transient, "locked", errors.Join(busy, echo))
	})
	judged(t, transient, "locked", sqlite3.ErrLocked)
}

func TestSQLiteFailureOfOneConnectionIsNotPermanent(t *testing.T) {
	eachSQLite(t, func(t *testing.T, open func(string) *sql.DB) {
		db := open("")
		db.SetMaxOpenConns(1)
		require.NoError(t, errOf(db.Exec("BEGIN")))
		judged(t, unknown, "within a transaction", errOf(db.Exec("BEGIN")))
		require.NoError(t, errOf(db.Exec("ROLLBACK")))

		var path string
		require.NoError(t, db.QueryRow("SELECT file FROM pragma_database_list").Scan(&path))
		require.NoError(t, os.Rename(path, path+".old"))
		judged(t, unknown, "readonly", errOf(db.Exec("INSERT INTO t VALUES (2)")))
	})
}

func TestSQLiteCommitThatWasBusyIsRunAgain(t *testing.T) {
	eachSQLite(t, func(t *testing.T, open func(string) *sql.DB) {
		db := open("")
		reader, err := open("").Begin()
		require.NoError(t, err)
		require.NoError(t, reader.QueryRow("SELECT id FROM t").Scan(new(int)))

		p := instant()
		p.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
			judged(t, transient, "commit: database is locked", failed.Err)
			assert.NoError(t, reader.Rollback())
		}
		require.NoError(t, retrysql.Tx(t.Context(), p, db, nil, func(ctx context.Context, tx *sql.Tx) error {
			return errOf(tx.ExecContext(ctx, "UPDATE t SET id = id + 1"))
		}))

		var id int
		require.NoError(t, open("").QueryRow("SELECT id FROM t").Scan(&id))
		assert.Equal(t, 2, id)
	})
}
