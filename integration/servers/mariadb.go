package servers

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
)

// MariaDB is a MariaDB server of the test's own, with one database, app.
type MariaDB struct {
	Addr string
	proc *process
}

// StartMariaDB makes a data folder and starts a server on it. Each setting is a "name=value".
func StartMariaDB(t testing.TB, settings ...string) *MariaDB {
	t.Helper()
	install, mariadbd := program(t, "mariadb-install-db", "mariadb-server"), program(t, "mariadbd", "mariadb-server")
	s := &MariaDB{Addr: FreeAddr(t), proc: newProcess(t, account(t, "mysql"), syscall.SIGKILL)}
	storage := []string{"--no-defaults", "--datadir=" + s.proc.path("data"), "--skip-name-resolve",
		"--innodb-log-file-size=8M", "--innodb-buffer-pool-size=16M", "--debug-no-sync"}
	s.proc.prepare(slices.Concat([]string{install}, storage, []string{"--skip-test-db"})...)

	setup := fmt.Sprintf("CREATE DATABASE IF NOT EXISTS app;\nGRANT ALL ON *.* TO %s IDENTIFIED BY '%s' WITH GRANT OPTION;\n",
		User, Password)
	s.proc.argv = slices.Concat([]string{mariadbd}, storage, []string{
		"--bind-address=127.0.0.1", "--port=" + portOf(s.Addr), "--socket=" + s.proc.path("socket"),
		"--init-file=" + writeFile(t, s.proc.dir, "setup.sql", setup),
		"--innodb-flush-log-at-trx-commit=2", "--general-log", "--general-log-file=" + s.proc.path("general.log")})
	for _, setting := range settings {
		s.proc.argv = append(s.proc.argv, "--"+setting)
	}
	s.Start()
	return s
}

// DSN returns a name, for go-sql-driver/mysql, that logs in as [User].
func (s *MariaDB) DSN() string { return MariaDBDSN(s.Addr, User, Password) }

// MariaDBDSN is [MariaDB.DSN] for another login, or for a proxy's address.
func MariaDBDSN(addr, user, password string) string {
	return user + ":" + password + "@tcp(" + addr + ")/app?charset=utf8mb4"
}

// Start starts a stopped server, and returns once it accepts connections.
func (s *MariaDB) Start() { s.proc.start(printed("ready for connections")) }

// Stop is an orderly shutdown.
func (s *MariaDB) Stop() { s.proc.stop(syscall.SIGTERM) }

// Crash kills the server.
func (s *MariaDB) Crash() { s.proc.stop(syscall.SIGKILL) }

// Log returns the general log, which has each login and each statement.
func (s *MariaDB) Log() string { return readFile(s.proc.t, s.proc.path("general.log")) }
