package retrygrpc_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
)

// beforeRequest starts a server that runs gate before it reads the request of a stream.
func beforeRequest(t *testing.T, gate func(grpc.ServerStream, func() error) error) *shoptest.Server {
	return (&shoptest.Server{
		Stream: func(_ int, stream grpc.ServerStream) error { return stream.SendMsg(shoptest.Request(stream)) },
		Options: []grpc.ServerOption{grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			return gate(stream, func() error { return next(srv, stream) })
		})},
	}).Start(t)
}

func openWatch(ctx context.Context, t *testing.T, server *shoptest.Server, opts ...grpc.DialOption) grpc.ClientStream {
	stream, err := dial(t, server, retrygrpc.Interceptor{Policy: threeAttempts()}, opts...).NewStream(ctx, serverStream, shoppb.Orders_Watch_FullMethodName)
	require.NoError(t, err)
	return stream
}

// aroundStreams is a later interceptor that wraps each stream.
func aroundStreams(wrap func(grpc.ClientStream) grpc.ClientStream) grpc.DialOption {
	return grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		stream, err := next(ctx, desc, cc, method, opts...)
		if err != nil {
			return nil, err
		}
		return wrap(stream), nil
	})
}

type headerHook struct {
	grpc.ClientStream
	hook func()
}

func (s headerHook) Header() (metadata.MD, error) {
	s.hook()
	return s.ClientStream.Header()
}

func onHeader(hook func()) grpc.DialOption {
	return aroundStreams(func(s grpc.ClientStream) grpc.ClientStream { return headerHook{s, hook} })
}

func TestRefusedStreamEndsThoughNoRequestWasSent(t *testing.T) {
	denied := status.Error(codes.PermissionDenied, "no")
	for refusal, want := range map[error]error{denied: denied, errUnavailable: errUnavailable, nil: io.EOF} {
		server := beforeRequest(t, func(grpc.ServerStream, func() error) error { return refusal })

		assert.ErrorIs(t, openWatch(t.Context(), t, server).RecvMsg(&order{}), want)

		stream := openWatch(t.Context(), t, server)
		header, err := stream.Header()
		assert.NoError(t, err)
		assert.Nil(t, header)
		assert.ErrorIs(t, stream.RecvMsg(&order{}), want)
	}
}

func TestRequestMayFollowTheHeaders(t *testing.T) {
	server := beforeRequest(t, func(stream grpc.ServerStream, next func() error) error {
		assert.NoError(t, stream.SendHeader(metadata.Pairs("h", "1")))
		return next()
	})
	for _, request := range []bool{true, false} {
		stream := openWatch(t.Context(), t, server)
		header, err := stream.Header()
		require.NoError(t, err)
		assert.Equal(t, []string{"1"}, header["h"])

		var got order
		if request {
			require.NoError(t, stream.SendMsg(&order{Id: 7}))
			require.NoError(t, stream.RecvMsg(&got))
			assert.EqualValues(t, 7, got.GetId())
		} else {
			require.NoError(t, stream.CloseSend())
			assert.ErrorContains(t, stream.RecvMsg(&got), "cardinality violation", "the server's answer to no request")
		}
	}
}

func TestRequestMayBeSentWhileAnotherGoroutineListens(t *testing.T) {
	server := serve(t, atFirst(errUnavailable))
	listening := make(chan struct{}, 3)
	stream := openWatch(t.Context(), t, server, onHeader(func() { listening <- struct{}{} }))
	var got order
	received := make(chan error)
	go func() { received <- stream.RecvMsg(&got) }()

	<-listening
	require.NoError(t, stream.SendMsg(&order{}))

	require.NoError(t, <-received)
	assert.EqualValues(t, 2, got.GetId(), "it is retried as any other")
}

func TestStreamCancelledBeforeItsRequestHasAKnownOutcome(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	conn := dial(t, serve(t, always(nil)), retrygrpc.Interceptor{}, onHeader(cancel))
	stream, err := conn.NewStream(ctx, serverStream, shoppb.Orders_Ship_FullMethodName)
	require.NoError(t, err)

	err = stream.RecvMsg(&order{})

	assert.Equal(t, codes.Canceled, status.Code(err))
	assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
}

func TestPanicInHeaderReachesACallerWhoListensFirst(t *testing.T) {
	stream := openWatch(t.Context(), t, serve(t, always(nil)), onHeader(func() { panic("header") }))
	assert.PanicsWithValue(t, "header", func() { _ = stream.RecvMsg(&order{}) })
}

type failsAfterSending struct {
	grpc.ClientStream
	arrived <-chan struct{}
}

func (s failsAfterSending) SendMsg(m any) error {
	if err := s.ClientStream.SendMsg(m); err != nil {
		return err
	}
	<-s.arrived
	return errUnavailable
}

func TestFailedSendProvesNothingUnlessGRPCRefusedIt(t *testing.T) {
	arrived := make(chan struct{}, 3)
	server := serve(t, func(ctx context.Context, n int) error { arrived <- struct{}{}; return hang(ctx, n) })
	failing := aroundStreams(func(s grpc.ClientStream) grpc.ClientStream { return failsAfterSending{s, arrived} })
	client := connect(t, server, threeAttempts(), failing)

	assert.ErrorIs(t, ship(t.Context(), client, &order{}), retry.ErrOutcomeUnknown)
	assert.Equal(t, 1, server.Calls())

	err := ship(t.Context(), client, &order{Note: "too large"}, grpc.MaxCallSendMsgSize(1))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
}
