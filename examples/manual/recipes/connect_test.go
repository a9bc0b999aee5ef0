package recipes_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
	"github.com/retry/retry/examples/manual/recipes"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

type (
	message       = wrapperspb.StringValue
	connectClient = connect.Client[message, message]

	// fault is what happens after the handler has acted on its first request.
	fault func(conn *net.TCPConn) error
)

func withCode(code connect.Code) fault {
	return func(*net.TCPConn) error { return connect.NewError(code, errors.New("trouble")) }
}

func hangUp(conn *net.TCPConn) error { return errors.Join(conn.Close(), io.EOF) }
func reset(conn *net.TCPConn) error  { return errors.Join(conn.SetLinger(0), hangUp(conn)) }

// orders starts a connect server with one method, and counts the runs of its handler.
func orders(t *testing.T, first fault) (url string, runs *atomic.Int64) {
	type connKey struct{}
	runs = new(atomic.Int64)
	server := httptest.NewUnstartedServer(connect.NewUnaryHandler("/shop.Orders/Call",
		func(ctx context.Context, req *connect.Request[message]) (*connect.Response[message], error) {
			assert.NotContains(t, req.Header(), "Idempotency-Key")
			if runs.Add(1) == 1 && first != nil {
				return nil, first(ctx.Value(connKey{}).(*net.TCPConn))
			}
			return connect.NewResponse(req.Msg), nil
		}, connect.WithIdempotency(connect.IdempotencyNoSideEffects)))
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL + "/shop.Orders/Call", runs
}

// retryingClient stands for a generated constructor, which passes the method's level as an option.
func retryingClient(url string, policy retry.Policy, options ...connect.ClientOption) *connectClient {
	once := retryhttp.NewClient(retry.Policy{MaxAttempts: 1})
	retries := connect.WithInterceptors(recipes.ConnectRetries(policy))
	return connect.NewClient[message, message](once, url, append(options, retries)...)
}

func call(ctx context.Context, client *connectClient) error {
	_, err := client.CallUnary(ctx, connect.NewRequest(wrapperspb.String("order")))
	return err
}

func jumping() retry.Policy { return retry.Policy{Clock: retrytest.NewClock()} }

var (
	connectFaults = map[string]fault{
		"unavailable": withCode(connect.CodeUnavailable), "internal": withCode(connect.CodeInternal), "hang-up": hangUp, "reset": reset,
	}
	isRead = connect.WithIdempotency(connect.IdempotencyNoSideEffects)
)

func TestConnectRetriesARead(t *testing.T) {
	for name, fault := range connectFaults {
		t.Run(name, func(t *testing.T) {
			url, _ := orders(t, fault)
			assert.Error(t, call(t.Context(), connect.NewClient[message, message](retryhttp.NewClient(jumping()), url, isRead)), "with retryhttp alone")

			for protocol, option := range map[string]connect.ClientOption{
				"POST": connect.WithClientOptions(), "GET": connect.WithHTTPGet(), "gRPC-Web": connect.WithGRPCWeb(),
			} {
				url, runs := orders(t, fault)
				assert.NoError(t, call(t.Context(), retryingClient(url, jumping(), isRead, option)), protocol)
				assert.EqualValues(t, 2, runs.Load(), protocol)
			}
		})
	}
}

func TestConnectNeverRepeatsAWriteThatMayHaveTakenEffect(t *testing.T) {
	for name, fault := range connectFaults {
		t.Run(name, func(t *testing.T) {
			inALoop := func(client *connectClient) error {
				return jumping().Do(t.Context(), func(ctx context.Context) error { return call(ctx, client) })
			}

			url, runs := orders(t, fault)
			assert.NoError(t, inALoop(connect.NewClient[message, message](http.DefaultClient, url)))
			assert.EqualValues(t, 2, runs.Load(), "with a plain loop")

			url, runs = orders(t, fault)
			assert.ErrorIs(t, inALoop(retryingClient(url, jumping())), retry.ErrOutcomeUnknown)
			assert.EqualValues(t, 1, runs.Load())
		})
	}
}

func TestConnectRepeatsAWriteThatNeverLeft(t *testing.T) {
	var dials atomic.Int64
	base := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	once := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: retry.Policy{MaxAttempts: 1}}}
	url, runs := orders(t, nil)

	require.NoError(t, call(t.Context(), connect.NewClient[message, message](once, url, connect.WithInterceptors(recipes.ConnectRetries(jumping())))))
	assert.EqualValues(t, 2, dials.Load())
	assert.EqualValues(t, 1, runs.Load())
}

func TestConnectKeepsTheCodeOfAFinalAnswer(t *testing.T) {
	url, runs := orders(t, withCode(connect.CodeNotFound))
	err := call(t.Context(), retryingClient(url, jumping()))
	assert.Equal(t, connect.CodeNotFound, connect.CodeOf(err))
	assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.EqualValues(t, 1, runs.Load())
}

func TestConnectObeysRetryAfter(t *testing.T) {
	url, _ := orders(t, func(*net.TCPConn) error {
		err := connect.NewError(connect.CodeResourceExhausted, errors.New("quota"))
		err.Meta().Set("Retry-After", "30")
		return err
	})
	clock := retrytest.NewClock()
	require.NoError(t, call(t.Context(), retryingClient(url, retry.Policy{Clock: clock}, isRead)))
	assert.GreaterOrEqual(t, clock.Elapsed(), 30*time.Second)
}
