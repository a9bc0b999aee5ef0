package retrygrpc_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
	"github.com/retry/retry/retrytest"
)

var serverStream = &grpc.StreamDesc{ServerStreams: true}

func TestServerStreamIsRetriedWithTheRequestAsItWasSent(t *testing.T) {
	changed := make(chan struct{})
	server := serveStream(t, func(n int, stream grpc.ServerStream) error {
		if n == 1 {
			<-changed
			return errUnavailable
		}
		assert.NoError(t, stream.SetHeader(metadata.Pairs("h", "1")))
		stream.SetTrailer(metadata.Pairs("t", "2"))
		return stream.SendMsg(shoptest.Request(stream))
	})
	req := &order{Id: 7}
	stream, err := connect(t, server, threeAttempts()).Watch(t.Context(), req)
	require.NoError(t, err, "the call returns before the server has answered")
	req.Id = 8
	early := stream.Context()
	close(changed)

	header, err := stream.Header()
	require.NoError(t, err)
	assert.Equal(t, []string{"1"}, header["h"])
	assert.NoError(t, early.Err(), "a retry does not end the call's context")
	_, hasPeer := peer.FromContext(stream.Context())
	assert.True(t, hasPeer)

	ids, err := readAll(stream, nil)
	require.NoError(t, err)
	assert.Equal(t, []int64{7}, ids)
	assert.Equal(t, []string{"2"}, stream.Trailer()["t"])
	assert.Error(t, early.Err())
}

func TestStreamIsNotRetriedAfterItsHeaders(t *testing.T) {
	for name, tt := range map[string]struct {
		start func(grpc.ServerStream) error
		want  []int64
	}{
		"a message":    {func(s grpc.ServerStream) error { return s.SendMsg(&order{Id: 1}) }, []int64{1}},
		"bare headers": {func(s grpc.ServerStream) error { return s.SendHeader(nil) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			server := serveStream(t, func(_ int, stream grpc.ServerStream) error {
				assert.NoError(t, tt.start(stream))
				return errUnavailable
			})
			client := connect(t, server, threeAttempts())

			ids, err := readAll(client.Watch(t.Context(), &order{}))
			assert.Equal(t, tt.want, ids)
			assert.Equal(t, errUnavailable.Error(), err.Error())

			ids, err = readAll(client.Ship(t.Context(), &order{}))
			assert.Equal(t, tt.want, ids)
			assertStatus(t, errUnavailable, err)
			assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
			assert.Equal(t, 2, server.Calls())
		})
	}
}

func TestStreamThatEndsWithoutHeadersKeepsSayingSo(t *testing.T) {
	notFound := status.Error(codes.NotFound, "none")
	for sent, want := range map[error]error{nil: io.EOF, notFound: notFound, errUnavailable: errUnavailable} {
		server := serveStream(t, func(_ int, stream grpc.ServerStream) error {
			stream.SetTrailer(metadata.Pairs("t", "1"))
			return sent
		})
		stream, err := connect(t, server, threeAttempts()).Watch(t.Context(), &order{})
		require.NoError(t, err)

		header, err := stream.Header()
		assert.NoError(t, err)
		assert.Nil(t, header)
		for range 2 {
			_, err = stream.Recv()
			assert.ErrorIs(t, err, want)
			assert.Equal(t, sent == nil, err == io.EOF)
		}
		assert.Equal(t, []string{"1"}, stream.Trailer()["t"])
	}
}

func TestLimitsNeverCutAnOpenStream(t *testing.T) {
	for name, quiet := range map[string]bool{"with messages": false, "quiet, with no headers": true} {
		t.Run(name, func(t *testing.T) {
			p, clock := instant()
			p.AttemptTimeout, p.Budget = time.Second, 2*time.Second
			opened := make(chan struct{})
			server := serveStream(t, func(_ int, stream grpc.ServerStream) error {
				<-opened
				for id := range int64(5) {
					if quiet || id > 0 {
						assert.NoError(t, clock.Sleep(t.Context(), 5*time.Second))
					}
					assert.NoError(t, stream.SendMsg(&order{Id: id}))
				}
				return nil
			})
			stream, err := connect(t, server, p).Watch(t.Context(), &order{})
			close(opened)

			ids, err := readAll(stream, err)
			require.NoError(t, err)
			assert.Equal(t, []int64{0, 1, 2, 3, 4}, ids)
			assert.Equal(t, 1, server.Calls())
		})
	}
}

func TestStreamsDeadlineIsTheCallersAlone(t *testing.T) {
	server := serve(t, func(ctx context.Context, _ int) error {
		deadline, _ := ctx.Deadline()
		assert.WithinDuration(t, time.Now().Add(24*time.Hour), deadline, time.Hour)
		return nil
	})
	ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
	defer cancel()
	require.NoError(t, watch(ctx, connect(t, server, retry.Policy{AttemptTimeout: time.Hour, Budget: time.Hour}), &order{}))
}

func TestLimitsCutTheOpeningOfAStream(t *testing.T) {
	server := serve(t, always(nil))
	server.Down()
	client := connect(t, server, retry.Policy{MaxAttempts: 2, AttemptTimeout: 10 * time.Millisecond, Backoff: retry.Fixed(time.Millisecond)})

	_, shipErr := client.Ship(t.Context(), &order{}, grpc.WaitForReady(true))
	_, syncErr := client.Sync(t.Context(), grpc.WaitForReady(true))

	for _, err := range []error{shipErr, syncErr} {
		gaveUp(t, err, retry.ReasonAttempts)
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
		assert.NotContains(t, err.Error(), "canceled")
	}
}

func TestClientStreamIsRetriedOnlyUntilItOpens(t *testing.T) {
	server := serveStream(t, func(n int, stream grpc.ServerStream) error {
		var sum order
		for msg := new(order); stream.RecvMsg(msg) == nil; {
			sum.Id += msg.GetId()
		}
		if n > 1 {
			return errUnavailable
		}
		return stream.SendMsg(&sum)
	})
	server.Down()
	client := connect(t, server, untilBack(server))
	upload := func(opts ...grpc.CallOption) (*order, error) {
		stream, err := client.Import(t.Context(), opts...)
		require.NoError(t, err)
		require.NoError(t, stream.Send(&order{Id: 1}))
		require.NoError(t, stream.Send(&order{Id: 2}))
		return stream.CloseAndRecv()
	}

	sum, err := upload()
	require.NoError(t, err)
	assert.EqualValues(t, 3, sum.GetId())

	_, err = upload()
	assertStatus(t, errUnavailable, err)
	assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)

	_, err = upload(retrygrpc.Idempotent())
	assert.Equal(t, retry.ClassTransient, retry.Classify(err), "an enclosing loop may send it all again")
	assert.Equal(t, 3, server.Calls())
}

func TestFailedSendOnATwoWayStreamLeavesEarlierMessagesInDoubt(t *testing.T) {
	stream, err := connect(t, serve(t, hang), threeAttempts()).Sync(t.Context(), grpc.MaxCallSendMsgSize(10))
	require.NoError(t, err)
	require.NoError(t, stream.Send(&order{Id: 1}))
	err = stream.Send(&order{Note: strings.Repeat("x", 20)})
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
}

func TestStreamThatNobodyReadsLeaksNothing(t *testing.T) {
	for stage, tt := range map[string]struct {
		desc    *grpc.StreamDesc
		request bool
		handler func(grpc.ServerStream) error
	}{
		"before the request": {desc: serverStream},
		"before the headers": {desc: serverStream, request: true, handler: func(s grpc.ServerStream) error { return hang(s.Context(), 0) }},
		"between attempts":   {desc: serverStream, request: true, handler: func(grpc.ServerStream) error { return errUnavailable }},
		"after a message": {desc: serverStream, request: true, handler: func(s grpc.ServerStream) error {
			return errors.Join(s.SendMsg(&order{}), hang(s.Context(), 0))
		}},
		"two-way": {desc: &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}},
	} {
		for _, end := range []string{"cancelled", "connection closed"} {
			t.Run(stage+"/"+end, func(t *testing.T) {
				reached := make(chan struct{})
				server := serveStream(t, func(n int, stream grpc.ServerStream) error {
					if n == 1 {
						close(reached)
					}
					return tt.handler(stream)
				})
				conn := dial(t, server, retrygrpc.Interceptor{Policy: retry.Policy{MaxAttempts: retry.Unlimited, Backoff: retry.Fixed(time.Millisecond)}})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				finished := make(chan error, 2)
				stream, err := conn.NewStream(ctx, tt.desc, shoppb.Orders_Watch_FullMethodName, grpc.OnFinish(func(err error) { finished <- err }))
				require.NoError(t, err)
				if tt.request {
					require.NoError(t, stream.SendMsg(&order{}))
					<-reached
				}

				if end == "cancelled" {
					cancel()
				} else {
					require.NoError(t, conn.Close())
				}

				assert.Error(t, <-finished)
				<-stream.Context().Done()
				assert.Eventually(t, func() bool { return !running("retry/retrygrpc.") }, time.Minute, time.Millisecond)
				assert.Empty(t, finished, "OnFinish runs once")
			})
		}
	}
}

// running reports whether a goroutine is in a function whose name holds name.
func running(name string) bool {
	stacks := make([]byte, 1<<20)
	return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), name)
}

func TestServerStreamTakesOneRequestOrNone(t *testing.T) {
	conn := dial(t, serve(t, always(nil)), retrygrpc.Interceptor{Policy: retry.Policy{MaxAttempts: 1}})

	stream, err := conn.NewStream(t.Context(), serverStream, shoppb.Orders_Watch_FullMethodName)
	require.NoError(t, err)
	require.NoError(t, stream.SendMsg(&order{}))
	assert.Equal(t, codes.Internal, status.Code(stream.SendMsg(&order{})))
	assert.NoError(t, stream.RecvMsg(&order{}))

	stream, err = conn.NewStream(t.Context(), serverStream, shoppb.Orders_Watch_FullMethodName)
	require.NoError(t, err)
	require.NoError(t, stream.CloseSend())
	assert.ErrorContains(t, stream.RecvMsg(&order{}), "cardinality violation", "the server's answer to no request")
}

func TestHooksPanicReachesTheCallerOfAStream(t *testing.T) {
	p := threeAttempts()
	p.OnRetry = func(context.Context, retry.Attempt, time.Duration) { panic("hook") }
	server := serve(t, always(errUnavailable))
	assert.PanicsWithValue(t, "hook", func() { _ = watch(t.Context(), connect(t, server, p), &order{}) })
	server.Down()
	assert.PanicsWithValue(t, "hook", func() { _, _ = connect(t, server, p).Watch(t.Context(), &order{}) })
}

func TestHooksRuntimeErrorShowsWhereItHappened(t *testing.T) {
	p := threeAttempts()
	p.OnRetry = func(_ context.Context, a retry.Attempt, _ time.Duration) { _ = []int{}[a.Number] }
	defer func() {
		err, _ := recover().(error)
		assert.ErrorAs(t, err, new(runtime.Error))
		assert.ErrorContains(t, err, t.Name())
	}()
	_ = watch(t.Context(), connect(t, serve(t, always(errUnavailable)), p), &order{})
}

type headerless struct{ grpc.ClientStream }

func (headerless) Header() (metadata.MD, error) { return nil, nil }

func TestLaterInterceptorThatHidesHeadersLosesNoMessageInSilence(t *testing.T) {
	hide := func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		stream, err := next(ctx, desc, cc, method, opts...)
		return headerless{stream}, err
	}
	server := serve(t, always(nil))
	err := watch(t.Context(), connect(t, server, threeAttempts(), grpc.WithChainStreamInterceptor(hide)), &order{})
	assert.ErrorContains(t, err, "a message but no headers")
	assert.Equal(t, 1, server.Calls())
}

func TestWatchFromTheManualSurvivesAPushback(t *testing.T) {
	clock := retrytest.NewClock()
	server := serveStream(t, func(n int, stream grpc.ServerStream) error {
		if n%2 == 0 {
			assert.NoError(t, stream.SendMsg(&order{Id: shoptest.Request(stream).GetId() + 1}))
		}
		switch n {
		case 1, 2: // before the headers, and after them
			stream.SetTrailer(metadata.Pairs(pushbackKey, "-1"))
		case 4:
			assert.NoError(t, clock.Sleep(t.Context(), time.Hour))
		case 5:
			return status.Error(codes.PermissionDenied, "no")
		}
		return errUnavailable
	})
	p := watchPolicy
	p.Clock, p.Jitter = clock, retry.NoJitter()
	var ids []int64

	err := watchOrders(t.Context(), p, connect(t, server, retry.Policy{}), func(o *order) { ids = append(ids, o.GetId()) })

	assert.Equal(t, codes.PermissionDenied, status.Code(err))
	assert.Equal(t, []int64{1, 2}, ids)
	assert.Equal(t, []time.Duration{5 * time.Minute, 5 * time.Minute, 400 * time.Millisecond, 100 * time.Millisecond}, clock.Waits())
}
