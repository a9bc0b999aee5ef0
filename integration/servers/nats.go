package servers

import (
	"fmt"
	"syscall"
	"testing"
)

// NATS is a NATS server of the test's own, which admits [User].
type NATS struct{ Addr string }

// StartNATS starts a server, with the given lines added to its configuration.
func StartNATS(t testing.TB, settings string) *NATS {
	t.Helper()
	s, proc := &NATS{Addr: FreeAddr(t)}, newProcess(t, nil, syscall.SIGKILL)
	config := fmt.Sprintf("listen: %q\nauthorization { user: %q, password: %q }\n%s\n", s.Addr, User, Password, settings)
	proc.argv = []string{program(t, "nats-server", "nats-server"), "-c", writeFile(t, proc.dir, "nats.conf", config)}
	proc.start(printed("Server is ready"))
	return s
}
