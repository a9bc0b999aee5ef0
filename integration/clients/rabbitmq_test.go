package clients_test

import (
	"bytes"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/servers"
)

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	server := servers.StartRabbitMQ(t, "-rabbit consumer_timeout 1 -rabbit channel_tick_interval 100")
	dial := func(addr, password, vhost string) (*amqp.Connection, error) {
		conn, err := amqp.DialConfig("amqp://"+servers.User+":"+password+"@"+addr+"/"+vhost, amqp.Config{ChannelMax: 2})
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
		}
		return conn, err
	}
	connect := func(addr string) *amqp.Connection {
		conn, err := dial(addr, servers.Password, "")
		require.NoError(t, err)
		return conn
	}
	// The server closes a channel at its first error, so each case has its own.
	open := func(addr string) *amqp.Channel {
		channel, err := connect(addr).Channel()
		require.NoError(t, err)
		return channel
	}
	declare := func(channel *amqp.Channel, name string, durable, exclusive bool) error {
		return errOf(channel.QueueDeclare(name, durable, false, exclusive, false, nil))
	}
	consumeAlone := func(channel *amqp.Channel, name string) error {
		return errOf(channel.Consume(name, "", false, true, false, false, nil))
	}
	cutAt := func(word string) string {
		return startProxy(t, server.Addr, func(chunk []byte, _ int) proxy.Action {
			if bytes.Contains(chunk, []byte(word)) {
				return proxy.Cut
			}
			return proxy.Pass
		})
	}

	judged(t, permanent, "(403)", errOf(dial(server.Addr, "wrong", "")))
	judged(t, permanent, "not found", errOf(dial(server.Addr, servers.Password, "nonesuch")))
	judged(t, unknown, "no access to this vhost", errOf(dial(cutAt("nonesuch"), servers.Password, "nonesuch")))
	judged(t, transient, "connection refused", errOf(dial(servers.FreeAddr(t), servers.Password, "")))

	owner := open(server.Addr)
	require.NoError(t, declare(owner, "private", false, true))
	require.NoError(t, declare(owner, "shared", false, false))
	require.NoError(t, consumeAlone(owner, "shared"))
	judged(t, transient, "RESOURCE_LOCKED", declare(open(server.Addr), "private", false, true))
	judged(t, transient, "in exclusive use", consumeAlone(open(server.Addr), "shared"))
	judged(t, permanent, "NOT_FOUND", consumeAlone(open(server.Addr), "missing"))
	judged(t, permanent, "ACCESS_REFUSED", declare(open(server.Addr), "amq.reserved", false, false))

	failed := open(server.Addr)
	judged(t, permanent, "PRECONDITION_FAILED", declare(failed, "shared", true, false))
	judged(t, dropped, "not open", declare(failed, "shared", false, false))
	judged(t, dropped, "(501)", declare(open(cutAt("doomed")), "doomed", false, false))

	narrow := connect(server.Addr)
	require.NoError(t, errOf(narrow.Channel()))
	require.NoError(t, errOf(narrow.Channel()))
	judged(t, overloaded, "channel id space exhausted", errOf(narrow.Channel()))

	tooSlow := owner.NotifyClose(make(chan *amqp.Error, 1))
	require.NoError(t, owner.Publish("", "shared", false, false, amqp.Publishing{}))
	judged(t, dropped, "timed out", <-tooSlow)

	forced := narrow.NotifyClose(make(chan *amqp.Error, 1))
	server.Stop()
	judged(t, dropped, "", <-forced) // CONNECTION_FORCED, unless the client's reply to that meets a reset first
}

// These take a cluster or an administrator, so the values are made here, with the server's words.
func TestRabbitMQRefusalsThatPass(t *testing.T) {
	judged(t, dropped, "", &amqp.Error{Server: true, Code: amqp.ConnectionForced, Reason: "CONNECTION_FORCED - Closed via management plugin"})
	judged(t, unknown, "", &amqp.Error{Server: true, Code: amqp.NotFound,
		Reason: "NOT_FOUND - home node 'rabbit@b' of durable queue 'jobs' in vhost '/' is down or inaccessible"})
	judged(t, overloaded, "", &amqp.Error{Server: true, Code: amqp.NotAllowed,
		Reason: "NOT_ALLOWED - access to vhost '/' refused for user 'app': connection limit (1) is reached"})
	judged(t, overloaded, "", &amqp.Error{Server: true, Code: amqp.PreconditionFailed,
		Reason: "PRECONDITION_FAILED - cannot declare queue 'jobs': queue limit in vhost '/' (1) is reached"})

	const backendDown = " refused for user 'app', backend rabbit_auth_backend_http returned an error: timeout"
	judged(t, unknown, "", &amqp.Error{Server: true, Code: amqp.AccessRefused, Reason: "ACCESS_REFUSED - write access to exchange 'x' in vhost '/'" + backendDown})
	judged(t, unknown, "", &amqp.Error{Server: true, Code: amqp.NotAllowed, Reason: "NOT_ALLOWED - access to vhost '/'" + backendDown})
}
