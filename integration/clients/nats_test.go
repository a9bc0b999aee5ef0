package clients_test

import (
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/integration/servers"
)

func dialNATS(addr, password string) (*nats.Conn, error) {
	return nats.Connect(addr, nats.UserInfo(servers.User, password), nats.NoReconnect(), nats.Timeout(time.Minute))
}

func TestNATS(t *testing.T) {
	t.Parallel()
	server := servers.StartNATS(t, "max_payload: 1024")
	judged(t, permanent, "Authorization Violation", errOf(dialNATS(server.Addr, "wrong")))
	judged(t, transient, "no servers", errOf(dialNATS(servers.FreeAddr(t), servers.Password)))

	conn, err := dialNATS(server.Addr, servers.Password)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, errOf(conn.SubscribeSync("deaf")))
	judged(t, transient, "no responders", errOf(conn.Request("nobody", nil, time.Minute)))
	judged(t, transient, "timeout", errOf(conn.Request("deaf", nil, time.Millisecond)))
	judged(t, permanent, "maximum payload", conn.Publish("deaf", make([]byte, 2048)))
	conn.Close()
	judged(t, dropped, "connection closed", conn.Publish("deaf", nil))
}

func TestNATSThatIsFull(t *testing.T) {
	t.Parallel()
	server := servers.StartNATS(t, "max_connections: 1")
	conn, err := dialNATS(server.Addr, servers.Password)
	require.NoError(t, err)
	defer conn.Close()

	judged(t, overloaded, "maximum connections exceeded", errOf(nats.Connect(server.Addr, nats.SetCustomDialer(listenOnlyDialer{}), nats.Timeout(time.Minute))))
	judged(t, overloaded, "maximum connections exceeded", nats.ErrMaxConnectionsExceeded)
}

// listenOnly is a connection that sends nothing. A full server says so and hangs
// up at once, and a write that meets the hang-up would hide what it said.
type listenOnly struct{ net.Conn }

func (listenOnly) Write(p []byte) (int, error) { return len(p), nil }

type listenOnlyDialer struct{}

func (listenOnlyDialer) Dial(network, addr string) (net.Conn, error) {
	conn, err := net.Dial(network, addr)
	return listenOnly{conn}, err
}
