package worker_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/integration/child"
	"github.com/retry/retry/integration/servers"
)

func TestMain(m *testing.M) { child.Main(m, program) }

const good = 100

// The states of the API.
const (
	down = iota
	stuck
	up
)

// api is the service that the worker calls.
type api struct {
	state  atomic.Int32
	hung   chan struct{}
	stored sync.Map
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch state := a.state.Load(); {
	case state == down:
		panic(http.ErrAbortHandler)
	case state == stuck:
		select {
		case a.hung <- struct{}{}:
		default:
		}
		<-r.Context().Done()
	case r.URL.Path == "/bad":
		w.WriteHeader(http.StatusUnprocessableEntity)
	default:
		a.stored.Store(r.URL.Path, true)
	}
}

func TestOnlyTheBadMessageIsDeadLetteredThroughAnOutageAndDeploys(t *testing.T) {
	ctx := t.Context()
	queue := servers.StartNATS(t, fmt.Sprintf("jetstream { store_dir: %q }", t.TempDir()))
	js, err := connect(queue.Addr)
	require.NoError(t, err)
	defer js.Conn().Close()
	// A work queue keeps each message until it is acknowledged.
	orders, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "orders", Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage})
	require.NoError(t, err)
	dead, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "dead", Storage: jetstream.MemoryStorage})
	require.NoError(t, err)
	_, err = orders.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "worker", AckPolicy: jetstream.AckExplicitPolicy})
	require.NoError(t, err)
	publish := func(body string) {
		_, err := js.Publish(ctx, "orders", []byte(body))
		require.NoError(t, err)
	}
	publish("bad")
	for i := range good {
		publish(strconv.Itoa(i))
	}
	a := &api{hung: make(chan struct{}, 1)}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	start := func(args ...string) *child.Process {
		return child.Start(t, append(args, "-nats", queue.Addr, "-api", server.URL)...)
	}

	// The API is down. The first deploy ends the client's waits, and then its Throttle refuses the retries.
	worker := start("-wait", "1h")
	worker.Await("client is waiting", 1)
	worker.Terminate()
	assert.Contains(t, worker.Exits(0), "client gave up: shutdown")
	worker = start()
	worker.Await("client gave up: throttled", good)
	worker.Terminate()
	worker.Exits(0)

	// The next deploy comes while calls hang, so they are cancelled after the grace period.
	a.state.Store(stuck)
	worker = start("-grace", "10ms")
	<-a.hung
	worker.Terminate()
	assert.Contains(t, worker.Exits(0), "client gave up: canceled")

	a.state.Store(up)
	worker = start()
	require.Eventually(t, func() bool {
		info, err := orders.Info(ctx)
		return err == nil && info.State.Msgs == 0
	}, 2*time.Minute, 20*time.Millisecond, "some messages were never acknowledged")
	worker.Terminate()
	worker.Exits(0)

	for i := range good {
		_, stored := a.stored.Load("/" + strconv.Itoa(i))
		assert.True(t, stored, i)
	}
	letter, err := dead.GetLastMsgForSubject(ctx, "dead")
	require.NoError(t, err)
	assert.EqualValues(t, 1, letter.Sequence, "the number of dead letters")
	assert.Regexp(t, `^bad: .*\(permanent error\).*422`, string(letter.Data))
}
