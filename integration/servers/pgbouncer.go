package servers

import (
	"fmt"
	"syscall"
	"testing"
)

// PgBouncer is a connection pooler of the test's own. Log in with [PostgresDSN].
type PgBouncer struct{ Addr string }

// StartPgBouncer starts one in front of server, with the given lines added to its settings.
func StartPgBouncer(t testing.TB, server *Postgres, settings string) *PgBouncer {
	t.Helper()
	s, proc := &PgBouncer{Addr: FreeAddr(t)}, newProcess(t, account(t, "postgres"), syscall.SIGKILL)
	config := fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
ignore_startup_parameters = extra_float_digits
auth_file = %s
%s
`, portOf(server.Addr), portOf(s.Addr), writeFile(t, proc.dir, "users", fmt.Sprintf("%q %q\n", User, Password)), settings)
	proc.argv = []string{program(t, "pgbouncer", "pgbouncer"), writeFile(t, proc.dir, "pgbouncer.ini", config)}
	proc.start(printed("process up"))
	return s
}
