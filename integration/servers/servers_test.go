package servers_test

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/integration/servers"
)

type restarter interface {
	Start()
	Stop()
}

func dial(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err
}

func TestServerRestartsOnItsPortAndEndsWithItsTest(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (restarter, string){
		"postgres":  func(t *testing.T) (restarter, string) { s := servers.StartPostgres(t); return s, s.Addr },
		"mariadb":   func(t *testing.T) (restarter, string) { s := servers.StartMariaDB(t); return s, s.Addr },
		"pure-ftpd": func(t *testing.T) (restarter, string) { s := servers.StartPureFTPd(t, 5); return s, s.Addr },
		"nginx":     func(t *testing.T) (restarter, string) { s := servers.StartNginx(t, "", ""); return s, s.Addr },
	} {
		var addr string
		t.Run(name, func(t *testing.T) {
			var server restarter
			server, addr = start(t)
			require.NoError(t, dial(addr))
			server.Stop()
			require.ErrorIs(t, dial(addr), syscall.ECONNREFUSED)
			server.Start()
			require.NoError(t, dial(addr))
		})
		if addr != "" { // or it was skipped
			require.ErrorIs(t, dial(addr), syscall.ECONNREFUSED, name)
		}
	}
}
