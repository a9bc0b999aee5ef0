package clients_test

import (
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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

func TestJetStream(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), servers.StartNATS(t, `jetstream { store_dir: "." }`)
	conn, err := dialNATS(server.Addr, servers.Password)
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	require.NoError(t, err)

	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "one", MaxMsgs: 1, MaxMsgSize: 100, MaxConsumers: 1, Discard: jetstream.DiscardNew})
	require.NoError(t, err)
	judged(t, permanent, "stream not found", errOf(js.Stream(ctx, "nonesuch")))
	judged(t, permanent, "invalid stream name", errOf(js.Stream(ctx, "a.b")))
	judged(t, permanent, "already in use", errOf(js.CreateStream(ctx, jetstream.StreamConfig{Name: "one"})))
	judged(t, permanent, "consumer not found", errOf(stream.Consumer(ctx, "nonesuch")))
	judged(t, permanent, "exceeds maximum", errOf(js.Publish(ctx, "one", make([]byte, 200))))
	judged(t, transient, "no response from stream", errOf(js.Publish(ctx, "nowhere", nil, jetstream.WithRetryAttempts(0))))

	require.NoError(t, errOf(js.Publish(ctx, "one", nil)))
	judged(t, overloaded, "maximum messages", errOf(js.Publish(ctx, "one", nil)))
	require.NoError(t, errOf(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "first"})))
	judged(t, overloaded, "maximum consumers", errOf(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "second"})))

	bucket, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "bucket"})
	require.NoError(t, err)
	revision, err := bucket.Put(ctx, "key", nil)
	require.NoError(t, err)
	judged(t, permanent, "bucket not found", errOf(js.KeyValue(ctx, "nonesuch")))
	judged(t, permanent, "key not found", errOf(bucket.Get(ctx, "missing")))
	judged(t, permanent, "invalid key", errOf(bucket.Get(ctx, "a b")))
	judged(t, transient, "wrong last sequence", errOf(bucket.Update(ctx, "key", nil, revision+1)))

	// These take a cluster, a newer server, or an account with limits. They are as in the server's errors.json.
	for _, refusal := range []jetstream.APIError{
		{Code: 400, ErrorCode: 10005, Description: "no suitable peers for placement, peer offline"},
		{Code: 400, ErrorCode: 10105, Description: "consumer already exists and is still active"},
		{Code: 400, ErrorCode: 10124, Description: "stream move already in progress"},
		{Code: 409, ErrorCode: 10158, Description: "duplicate message id is in process"},
		{Code: 400, ErrorCode: 10164, Description: "wrong last sequence"},
		{Code: 400, ErrorCode: 10176, Description: "atomic publish batch is incomplete"},
		{Code: 412, ErrorCode: 10180, Description: "min last sequence"},
		{Code: 400, ErrorCode: 10202, Description: "cluster member change is in progress"},
		{Code: 400, ErrorCode: 10208, Description: "batch publish ID unknown"},
		{Code: 400, ErrorCode: 10226, Description: "stream reconfiguration already in progress"},
	} {
		judged(t, transient, "", &refusal)
	}
	judged(t, overloaded, "", &jetstream.APIError{Code: 400, ErrorCode: 10002, Description: "resource limits exceeded for account"})

	older, err := conn.JetStream(nats.MaxWait(time.Minute))
	require.NoError(t, err)
	judged(t, permanent, "stream not found", errOf(older.StreamInfo("nonesuch")))
	judged(t, permanent, "bucket not found", errOf(older.KeyValue("nonesuch")))
	judged(t, overloaded, "maximum messages", errOf(older.Publish("one", nil)))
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
