package retrygrpc_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
	"github.com/retry/retry/retrytest"
)

type order = shoppb.Order

const pushbackKey = "grpc-retry-pushback-ms"

var errUnavailable = status.Error(codes.Unavailable, "try later")

// instant returns a policy of 3 attempts whose waits of 1 s take no time.
func instant() (retry.Policy, *retrytest.Clock) {
	clock := retrytest.NewClock()
	return retry.Policy{MaxAttempts: 3, Backoff: retry.Fixed(time.Second), Jitter: retry.NoJitter(), Clock: clock}, clock
}

func threeAttempts() retry.Policy {
	p, _ := instant()
	return p
}

// shutDown returns p with a Shutdown channel that is closed.
func shutDown(p retry.Policy) retry.Policy {
	closed := make(chan struct{})
	close(closed)
	p.Shutdown = closed
	return p
}

// untilBack returns a policy that brings a server up after the first failure, and
// outlasts the client's reconnecting.
func untilBack(server *shoptest.Server) retry.Policy {
	return retry.Policy{
		MaxAttempts: retry.Unlimited, Backoff: retry.Fixed(time.Millisecond),
		OnRetry: func(_ context.Context, failed retry.Attempt, _ time.Duration) {
			if failed.Number == 1 {
				server.Up()
			}
		},
	}
}

func dial(t *testing.T, server *shoptest.Server, i retrygrpc.Interceptor, opts ...grpc.DialOption) *grpc.ClientConn {
	return server.Dial(t, append([]grpc.DialOption{
		grpc.WithChainUnaryInterceptor(i.Unary), grpc.WithChainStreamInterceptor(i.Stream),
	}, opts...)...)
}

func connect(t *testing.T, server *shoptest.Server, p retry.Policy, opts ...grpc.DialOption) shoppb.OrdersClient {
	return shoppb.NewOrdersClient(dial(t, server, retrygrpc.Interceptor{Policy: p}, opts...))
}

// serve starts a server on which every method fails as outcome says. Otherwise it
// sends one message, whose Id is the number of the call.
func serve(t *testing.T, outcome func(ctx context.Context, n int) error, opts ...grpc.ServerOption) *shoptest.Server {
	return (&shoptest.Server{
		Options: opts,
		Unary: func(ctx context.Context, n int, _ *order) (*order, error) {
			return &order{Id: int64(n)}, outcome(ctx, n)
		},
		Stream: func(n int, stream grpc.ServerStream) error {
			if err := outcome(stream.Context(), n); err != nil {
				return err
			}
			return stream.SendMsg(&order{Id: int64(n)})
		},
	}).Start(t)
}

func serveStream(t *testing.T, handler func(n int, stream grpc.ServerStream) error) *shoptest.Server {
	return (&shoptest.Server{Stream: handler}).Start(t)
}

// always ends each call with err, and the values of the pushback trailer.
func always(err error, pushback ...string) func(context.Context, int) error {
	return func(ctx context.Context, _ int) error {
		if setErr := grpc.SetTrailer(ctx, metadata.MD{pushbackKey: pushback}); setErr != nil {
			return setErr
		}
		return err
	}
}

// atFirst is always for the first call. Later ones succeed.
func atFirst(err error, pushback ...string) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		if n > 1 {
			return nil
		}
		return always(err, pushback...)(ctx, n)
	}
}

func hang(ctx context.Context, _ int) error {
	<-ctx.Done()
	return ctx.Err()
}

func withRetryInfo(t *testing.T, code codes.Code, wait time.Duration) error {
	st, err := status.New(code, "100% busy").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	require.NoError(t, err)
	return st.Err()
}

// readAll reads a server stream, and returns the Ids and the error that ended it.
func readAll(stream grpc.ServerStreamingClient[order], err error) (ids []int64, _ error) {
	for err == nil {
		var msg *order
		if msg, err = stream.Recv(); err == nil {
			ids = append(ids, msg.GetId())
		}
	}
	if err == io.EOF {
		return ids, nil
	}
	return ids, err
}

// method makes a whole call.
type method func(ctx context.Context, c shoppb.OrdersClient, req *order, opts ...grpc.CallOption) error

func get(ctx context.Context, c shoppb.OrdersClient, req *order, opts ...grpc.CallOption) error {
	_, err := c.Get(ctx, req, opts...)
	return err
}

func charge(ctx context.Context, c shoppb.OrdersClient, req *order, opts ...grpc.CallOption) error {
	_, err := c.Charge(ctx, req, opts...)
	return err
}

func watch(ctx context.Context, c shoppb.OrdersClient, req *order, opts ...grpc.CallOption) error {
	_, err := readAll(c.Watch(ctx, req, opts...))
	return err
}

func ship(ctx context.Context, c shoppb.OrdersClient, req *order, opts ...grpc.CallOption) error {
	_, err := readAll(c.Ship(ctx, req, opts...))
	return err
}

// eachKind runs a test for unary calls and for server streams.
func eachKind(t *testing.T, test func(t *testing.T, safe, unsafe method)) {
	t.Run("unary", func(t *testing.T) { test(t, get, charge) })
	t.Run("stream", func(t *testing.T) { test(t, watch, ship) })
}

func gaveUp(t *testing.T, err error, reason retry.Reason) *retry.Error {
	t.Helper()
	var e *retry.Error
	require.ErrorAs(t, err, &e)
	assert.Equal(t, reason, e.Reason, "%v", err)
	return e
}

// assertStatus checks the code, the message and the details.
func assertStatus(t *testing.T, want, got error) {
	t.Helper()
	st, ok := status.FromError(got)
	assert.True(t, ok, "no status in %v", got)
	assert.ErrorIs(t, st.Err(), want)
}
