package servers

import (
	"strings"
	"syscall"
	"testing"
)

// Postgres is a PostgreSQL cluster of the test's own.
type Postgres struct {
	Addr string
	proc *process
}

// StartPostgres makes a cluster and starts it. Each setting is a "name=value".
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	initdb, postgres := program(t, "initdb", "postgresql"), program(t, "postgres", "postgresql")
	s := &Postgres{Addr: FreeAddr(t), proc: newProcess(t, account(t, "postgres"), syscall.SIGQUIT)}
	data := s.proc.path("data")
	s.proc.prepare(initdb, "-D", data, "-U", User, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync",
		"--pwfile", writeFile(t, s.proc.dir, "password", Password))
	s.proc.argv = []string{postgres, "-D", data, "-h", "127.0.0.1", "-p", portOf(s.Addr), "-k", "",
		"-c", "fsync=off", "-c", "shared_buffers=16MB"}
	for _, setting := range settings {
		s.proc.argv = append(s.proc.argv, "-c", setting)
	}
	s.Start()
	return s
}

// DSN returns a URL, for pgx or lib/pq, that logs in as [User].
func (s *Postgres) DSN() string { return PostgresDSN(s.Addr, User, Password) }

// PostgresDSN is [Postgres.DSN] for another login, or for a proxy's address.
func PostgresDSN(addr, user, password string) string {
	return "postgres://" + user + ":" + password + "@" + addr + "/postgres?sslmode=disable"
}

// Start starts a stopped server, and returns once it accepts connections.
func (s *Postgres) Start() { s.proc.start(printed("database system is ready to accept")) }

// RequireTLS restarts the server with a self-signed certificate, and has it refuse
// logins without TLS. The users that refused names may not log in at all.
func (s *Postgres) RequireTLS(refused ...string) {
	t := s.proc.t
	t.Helper()
	s.Stop()
	s.proc.prepare(program(t, "openssl", "openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
		"-nodes", "-subj", "/CN=127.0.0.1", "-keyout", "data/server.key", "-out", "data/server.crt")
	var rules string
	for _, user := range refused {
		rules += "host all " + user + " all reject\n"
	}
	hba := writeFile(t, s.proc.dir, "hba.conf", rules+"hostssl all all all scram-sha-256\n")
	s.proc.argv = append(s.proc.argv, "-c", "ssl=on", "-c", "hba_file="+hba)
	s.Start()
}

// Demote restarts the server as a standby, which takes no writes.
func (s *Postgres) Demote() {
	s.Stop()
	writeFile(s.proc.t, s.proc.path("data"), "standby.signal", "")
	s.Start()
}

// Stop is a fast shutdown: each session is told 57P01.
func (s *Postgres) Stop() { s.proc.stop(syscall.SIGINT) }

// Crash is an immediate shutdown: each session's connection just ends.
func (s *Postgres) Crash() { s.proc.stop(syscall.SIGQUIT) }

// Drain begins a smart shutdown: new sessions are told 57P03 for as long as an
// old one is open. Call Stop before Start.
func (s *Postgres) Drain() {
	earlier := len(s.Log())
	s.proc.signal(syscall.SIGTERM)
	s.proc.await(func() bool { return strings.Contains(s.Log()[earlier:], "received smart shutdown request") })
}

// Log returns the server's log, which has each refused login and each failed statement.
func (s *Postgres) Log() string { return s.proc.output() }
