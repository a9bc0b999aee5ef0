package clients_test

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/clients/internal/expect"
	"github.com/retry/retry/integration/servers"
)

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := servers.StartMariaDB(t)
	open := func(password string) *sql.DB {
		db, err := sql.Open("mysql", servers.MariaDBDSN(server.Addr, servers.User, password))
		require.NoError(t, err)
		t.Cleanup(func() { _ = db.Close() })
		return db
	}
	db := open(servers.Password)
	do := func(statement string) error { return errOf(db.Exec(statement)) }
	require.NoError(t, inTurn([]string{
		"CREATE TABLE t (id tinyint PRIMARY KEY, name char(1) NOT NULL DEFAULT '', parent tinyint, FOREIGN KEY (parent) REFERENCES t (id))",
		"INSERT INTO t (id, parent) VALUES (1, NULL), (2, 1)",
		"CREATE TRIGGER guard BEFORE UPDATE ON t FOR EACH ROW SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'refused'",
	}, do))

	// Drivers before 1.7 drop the state, and so do some proxies.
	withoutState := func(err error) error {
		var e *mysql.MySQLError
		require.ErrorAs(t, err, &e)
		return &mysql.MySQLError{Number: e.Number, Message: e.Message}
	}
	for class, errs := range map[retry.Class][]error{
		permanent: {
			do("UPDATE t SET name = 'x'"), do("SIGNAL SQLSTATE 'HY000'"), do("SIGNAL SQLSTATE '45001'"), open("wrong").Ping(),
			do("INSERT INTO t (id) VALUES (1)"), do("INSERT INTO t (id) VALUES (1000)"), do("INSERT INTO t (id) VALUES (3, 4)"),
			do("INSERT INTO t (id, name) VALUES (3, NULL)"), do("INSERT INTO t (id, name) VALUES (3, 'xx')"),
			do("INSERT INTO t (id, parent) VALUES (3, 9)"), do("DELETE FROM t WHERE id = 1"), do("INSERT INTO t (id) VALUES (1/0)"),
			do("SELEKT"), do("SELECT * FROM nonesuch"), do("SELECT nonesuch FROM t"), do("SELECT nonesuch()"),
			do("USE nonesuch"), do("CREATE TABLE t (id int)"), do("SET @one = (SELECT id FROM t)"),
		},
		transient: {do("SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213")},
	} {
		for _, err := range errs {
			judged(t, class, "", err)
			judged(t, class, "", withoutState(err))
		}
	}
	judged(t, permanent, "Duplicate entry", errors.New(withoutState(do("INSERT INTO t (id) VALUES (1)")).Error()))
	judged(t, transient, "40001", do("SIGNAL SQLSTATE '40001'"))
	expect.OutcomeUnknown(t, do("SIGNAL SQLSTATE '40003'"))
}
