package integration_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/integration/servers"
)

func TestPgBouncersOwnErrors(t *testing.T) {
	t.Parallel()
	s := servers.StartPostgres(t)
	for _, driver := range []string{"pgx", "postgres"} {
		for _, method := range []string{"md5", "scram-sha-256"} {
			bouncer := servers.StartPgBouncer(t, s, "auth_type = "+method)
			d := database{t, driver, bouncer.Addr, servers.PostgresDSN, s}
			triedOnce(t, "authentication failed", d.openDSN(d.dsn(d.addr, servers.User, "wrong")).PingContext)
			triedOnce(t, "authentication failed", d.openDSN(d.dsn(d.addr, "nobody", "wrong")).PingContext)
			elsewhere := strings.Replace(d.dsn(d.addr, servers.User, servers.Password), "/postgres?", "/nonesuch?", 1)
			triedOnce(t, "no such database", d.openDSN(elsewhere).PingContext)
		}

		d := database{t, driver, servers.StartPgBouncer(t, s, "max_client_conn = 1").Addr, servers.PostgresDSN, s}
		require.NoError(t, d.open().PingContext(t.Context()))
		waitsLonger(t, d.open().PingContext)
	}
}
