package servers

import (
	"syscall"
	"testing"
)

// Redis is a Redis server of the test's own, which asks for [Password].
type Redis struct{ Addr string }

// StartRedis starts a server that saves nothing.
func StartRedis(t testing.TB) *Redis {
	t.Helper()
	s, proc := &Redis{Addr: FreeAddr(t)}, newProcess(t, nil, syscall.SIGKILL)
	proc.argv = []string{program(t, "redis-server", "redis-server"),
		"--bind", "127.0.0.1", "--port", portOf(s.Addr), "--save", "", "--requirepass", Password}
	proc.start(printed("Ready to accept connections"))
	return s
}
