package servers

import (
	"fmt"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// passwordHash is `openssl passwd -6 -salt retry` of [Password]. The hash that
// pure-pw would choose takes over a second at each login.
const passwordHash = "$6$retry$LxKt2YUxcA8vHrvURO9YyKND4pxUwlJJ3RFrtButhjVguOAah4MbT2P3rR0IQ61Ud7XSUOLTuGGUDIDwBxmDo1"

// PureFTPd is an FTP server of the test's own.
type PureFTPd struct {
	Addr string
	Root string // the folder that [User] sees as /
	proc *process
}

// StartPureFTPd starts a server that answers 421 while it has maxClients clients.
func StartPureFTPd(t testing.TB, maxClients int) *PureFTPd {
	t.Helper()
	purePW, pureFTPd := program(t, "pure-pw", "pure-ftpd"), program(t, "pure-ftpd", "pure-ftpd")
	if !isRoot() {
		unavailable(t, "pure-ftpd needs root: it cannot chroot without it, and answers every login with 421")
	}
	nobody := account(t, "nobody")
	s := &PureFTPd{Addr: FreeAddr(t), Root: stateDir(t, nobody), proc: newProcess(t, nil, syscall.SIGKILL)}
	s.proc.wholeGroup = true

	users := s.proc.path("users.pdb")
	entry := fmt.Sprintf("%s:%s:%d:%d::%s/./::::::::::::\n", User, passwordHash, nobody.Uid, nobody.Gid, s.Root)
	s.proc.prepare(purePW, "mkdb", users, "-f", writeFile(t, s.proc.dir, "users", entry))
	s.proc.argv = []string{pureFTPd, "--bind", "127.0.0.1," + portOf(s.Addr), "--login", "puredb:" + users,
		"--noanonymous", "--dontresolve", "--ipv4only", "--syslogfacility", "none", "--pidfile", s.proc.path("pid"),
		"--maxclientsnumber", strconv.Itoa(maxClients), "--passiveportrange", fmt.Sprintf("%d:60000", lastPort)}
	t.Cleanup(s.Stop)
	s.Start()
	return s
}

// Start starts a stopped server, and returns once it accepts connections. The
// connection that finds this out may count as a client for a moment longer.
func (s *PureFTPd) Start() {
	s.proc.start(func(string) bool { return s.accepts() }) // it prints nothing
}

// Stop kills the server and all its sessions, and returns once its port is closed.
// A session just forked holds the listening socket, and may die after the server.
func (s *PureFTPd) Stop() {
	s.proc.stop(syscall.SIGKILL)
	require.Eventually(s.proc.t, func() bool { return !s.accepts() }, patience, 10*time.Millisecond,
		"pure-ftpd still listens")
}

func (s *PureFTPd) accepts() bool {
	conn, err := net.Dial("tcp", s.Addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
