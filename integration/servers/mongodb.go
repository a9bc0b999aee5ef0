package servers

import (
	"syscall"
	"testing"
)

// MongoDB is a MongoDB server of the test's own. It is the one member of a replica
// set that the test has yet to initiate, asks for no login, and allows fail points.
type MongoDB struct{ Addr string }

// StartMongoDB starts a server on an empty folder.
func StartMongoDB(t testing.TB) *MongoDB {
	t.Helper()
	s, proc := &MongoDB{Addr: FreeAddr(t)}, newProcess(t, nil, syscall.SIGKILL)
	proc.argv = []string{program(t, "mongod", "mongodb"),
		"--bind_ip", "127.0.0.1", "--port", portOf(s.Addr), "--nounixsocket", "--dbpath", proc.dir,
		"--replSet", "test", "--oplogSize", "8", "--wiredTigerCacheSizeGB", "0.25", "--setParameter", "enableTestCommands=1"}
	proc.start(printed("Waiting for connections"))
	return s
}
