package retrygrpc_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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

// enclosed makes a call inside a loop of its own, as an application would.
func enclosed(t *testing.T, call method, client shoppb.OrdersClient) error {
	return threeAttempts().Do(t.Context(), func(ctx context.Context) error { return call(ctx, client, &order{}) })
}

// send is the rest of a chain of unary interceptors.
type send = func(context.Context, ...grpc.CallOption) error

// later is a unary interceptor that is chained after the Interceptor.
func later(around func(ctx context.Context, next send, opts []grpc.CallOption) error) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		return around(ctx, func(ctx context.Context, opts ...grpc.CallOption) error {
			return invoker(ctx, method, req, reply, cc, opts...)
		}, opts)
	})
}

func upload(ctx context.Context, c shoppb.OrdersClient, req *order, opts ...grpc.CallOption) error {
	stream, err := c.Import(ctx, opts...)
	if err != nil {
		return err
	}
	if err := stream.Send(req); err != nil && err != io.EOF {
		return err
	}
	_, err = stream.CloseAndRecv()
	return err
}

func exchange(ctx context.Context, c shoppb.OrdersClient, req *order, opts ...grpc.CallOption) error {
	stream, err := c.Sync(ctx, opts...)
	if err != nil {
		return err
	}
	if err := stream.Send(req); err != nil && err != io.EOF {
		return err
	}
	_, err = readAll(stream, stream.CloseSend())
	return err
}

var unsafeCalls = map[string]method{"unary": charge, "server stream": ship, "client stream": upload, "two-way stream": exchange}

func afterHeaders(then func(context.Context, int) error) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		if err := grpc.SendHeader(ctx, nil); err != nil {
			return err
		}
		return then(ctx, n)
	}
}

func TestPushbackInvitesARetryOnlyInPlaceOfHeaders(t *testing.T) {
	for kind, call := range unsafeCalls {
		for _, ms := range []int{0, 7000} {
			t.Run(kind+"/"+strconv.Itoa(ms), func(t *testing.T) {
				invite := atFirst(errUnavailable, strconv.Itoa(ms))
				server := serve(t, invite)
				require.NoError(t, enclosed(t, call, connect(t, server, threeAttempts())))
				assert.Equal(t, 2, server.Calls())

				server = serve(t, afterHeaders(invite))
				err := enclosed(t, call, connect(t, server, threeAttempts()))
				assert.Equal(t, 1, server.Calls())
				assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
				assert.Equal(t, codes.Unavailable, status.Code(err))
				wait, _ := retry.RetryAfter(err)
				assert.Equal(t, time.Duration(ms)*time.Millisecond, wait)
			})
		}
	}
}

func TestSafeCallWaitsForAPushbackAfterHeaders(t *testing.T) {
	p, clock := instant()
	require.NoError(t, get(t.Context(), connect(t, serve(t, afterHeaders(atFirst(errUnavailable, "7000"))), p), &order{}))
	assert.Equal(t, []time.Duration{7 * time.Second}, clock.Waits())
}

func replyTwice(stream grpc.ServerStream) error {
	return errors.Join(stream.SendMsg(&order{}), stream.SendMsg(&order{}))
}

func TestCallThatGetsTwoRepliesIsMadeOnce(t *testing.T) {
	for name, around := range map[string]func(context.Context, send, []grpc.CallOption) error{
		"as it is": func(ctx context.Context, next send, opts []grpc.CallOption) error { return next(ctx, opts...) },
		"as text": func(ctx context.Context, next send, opts []grpc.CallOption) error {
			return errors.New(next(ctx, opts...).Error())
		},
		"as another status": func(ctx context.Context, next send, opts []grpc.CallOption) error {
			assert.Error(t, next(ctx, opts...))
			return errUnavailable
		},
		"under a detached context": func(ctx context.Context, next send, opts []grpc.CallOption) error {
			return next(context.WithoutCancel(ctx), opts...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := serveStream(t, func(_ int, stream grpc.ServerStream) error { return replyTwice(stream) })
			conn := dial(t, server, retrygrpc.Interceptor{Policy: threeAttempts()}, later(around))
			err := threeAttempts().Do(t.Context(), func(ctx context.Context) error {
				return conn.Invoke(ctx, shoppb.Orders_Ship_FullMethodName, &order{}, &order{})
			})
			assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
			assert.Equal(t, 1, server.Calls())
		})
	}
	t.Run("on a client stream", func(t *testing.T) {
		server := serveStream(t, func(_ int, stream grpc.ServerStream) error { return replyTwice(stream) })
		assert.ErrorIs(t, enclosed(t, upload, connect(t, server, threeAttempts())), retry.ErrOutcomeUnknown)
		assert.Equal(t, 1, server.Calls())
	})
}

func TestCallIsMadeOnceThroughAnInterceptorThatDropsItsOptions(t *testing.T) {
	server := serve(t, always(errUnavailable))
	drop := later(func(ctx context.Context, next send, _ []grpc.CallOption) error { return next(ctx) })
	assert.ErrorIs(t, enclosed(t, charge, connect(t, server, threeAttempts(), drop)), retry.ErrOutcomeUnknown)
	assert.Equal(t, 1, server.Calls())
}

func TestCallThatALaterInterceptorHeldBackIsRepeated(t *testing.T) {
	for name, holdBack := range map[string]func(context.Context) error{
		"a breaker's status": func(context.Context) error { return errUnavailable },
		"a token that timed out": func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 0)
			defer cancel()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			server, attempts := serve(t, always(nil)), 0
			gate := later(func(ctx context.Context, next send, opts []grpc.CallOption) error {
				if attempts++; attempts == 1 {
					return holdBack(ctx)
				}
				return next(ctx, opts...)
			})
			require.NoError(t, charge(t.Context(), connect(t, server, threeAttempts(), gate), &order{}))
			assert.Equal(t, 1, server.Calls())
		})
	}
}

// Here only grpc-go's OnFinish tells that the request was not sent, which it does from 1.78.
func TestCallWithNoConnectionIsRepeatedThroughAnInterceptorThatSetsATimeout(t *testing.T) {
	server := serve(t, always(nil))
	server.Down()
	timeout := later(func(ctx context.Context, next send, opts []grpc.CallOption) error {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		return next(ctx, opts...)
	})
	require.NoError(t, charge(t.Context(), connect(t, server, untilBack(server), timeout), &order{}))
	assert.Equal(t, 1, server.Calls())
}

func TestSecondSendOfALaterInterceptorDoesNotSpeakForTheFirst(t *testing.T) {
	invite, expired := always(errUnavailable, "0"), status.Error(codes.Unauthenticated, "expired")
	for name, tt := range map[string]struct {
		first, second func(context.Context, int) error
		repeated      bool
	}{
		"a failure, and an invitation":   {always(errUnavailable), invite, false},
		"a success, and an invitation":   {always(nil), invite, false},
		"a failure, and Aborted":         {always(errUnavailable), always(status.Error(codes.Aborted, "conflict")), false},
		"a rejection, and an invitation": {always(expired), invite, true},
		"two invitations":                {invite, invite, true},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, func(ctx context.Context, n int) error {
				return []func(context.Context, int) error{tt.first, tt.second, always(nil)}[min(n, 3)-1](ctx, n)
			})
			twice := later(func(ctx context.Context, next send, opts []grpc.CallOption) error {
				_ = next(ctx, opts...)
				return next(ctx, opts...)
			})
			err := enclosed(t, charge, connect(t, server, threeAttempts(), twice))
			if tt.repeated {
				assert.NoError(t, err)
			} else {
				assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
				assert.Equal(t, 2, server.Calls())
			}
		})
	}
}

type nameless struct{ net.Conn }

func (nameless) RemoteAddr() net.Addr { return nil }

func TestCallOverAConnectionWithNoAddressIsMadeOnce(t *testing.T) {
	server := serve(t, always(errUnavailable))
	tunnel := grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		return nameless{conn}, err
	})
	assert.ErrorIs(t, enclosed(t, charge, connect(t, server, threeAttempts(), tunnel)), retry.ErrOutcomeUnknown)
	assert.Equal(t, 1, server.Calls())
}

func TestHTTPStatusAsACodeProvesNothing(t *testing.T) {
	for code, safeCalls := range map[codes.Code]int{400: 1, 404: 1, 408: 3, 429: 3, 500: 3, 503: 3} {
		t.Run(code.String(), func(t *testing.T) {
			eachKind(t, func(t *testing.T, safe, unsafe method) {
				sent := status.Error(code, "from an HTTP handler")
				server := serve(t, always(sent))
				client := connect(t, server, threeAttempts())

				assert.ErrorIs(t, enclosed(t, unsafe, client), retry.ErrOutcomeUnknown)
				assert.Equal(t, 1, server.Calls())

				assertStatus(t, sent, safe(t.Context(), client, &order{}))
				assert.Equal(t, safeCalls, server.Calls()-1)
			})
		})
	}
}

// tokens fails until it has been asked so many times.
type tokens struct{ failures atomic.Int32 }

func (c *tokens) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if c.failures.Add(-1) >= 0 {
		return nil, errors.New("the token endpoint is down")
	}
	return nil, nil
}

func (*tokens) RequireTransportSecurity() bool { return false }

func failingTokens(failures int32) grpc.DialOption {
	c := new(tokens)
	c.failures.Store(failures)
	return grpc.WithPerRPCCredentials(c)
}

func TestCallWhoseCredentialsFailedIsRepeatedOnlyIfTheyWereItsOwn(t *testing.T) {
	eachKind(t, func(t *testing.T, _, unsafe method) {
		server := serve(t, always(nil))
		require.NoError(t, unsafe(t.Context(), connect(t, server, threeAttempts(), failingTokens(2)), &order{}))
		assert.Equal(t, 1, server.Calls())

		next := shoppb.NewOrdersClient(server.Dial(t, failingTokens(1000)))
		relay := serve(t, func(ctx context.Context, _ int) error { return get(ctx, next, &order{}) })
		err := enclosed(t, unsafe, connect(t, relay, threeAttempts()))
		assert.Equal(t, codes.Unauthenticated, status.Code(err))
		assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.Equal(t, 1, relay.Calls())
	})
}

func TestEveryRequestIsAppliedOnceOrKnownToBeInDoubt(t *testing.T) {
	const callers, each = 8, 60
	var (
		applied [callers * each]atomic.Int32
		server  = new(shoptest.Server)
	)
	aborted, relayed := status.Error(codes.Aborted, "conflict"), status.Error(codes.Unauthenticated, "transport: per-RPC creds failed due to error: EOF")
	refusals := []func(context.Context, int) error{always(errUnavailable, "0"), always(status.Error(codes.ResourceExhausted, "busy"), "5"), always(aborted)}
	failures := []func(context.Context, int) error{
		always(errUnavailable), always(errUnavailable, "-1"), always(withRetryInfo(t, codes.ResourceExhausted, time.Second)),
		afterHeaders(always(errUnavailable, "0")), afterHeaders(always(status.Error(codes.Internal, "oops"), "5")),
		always(status.Error(429, "slow down")), always(status.Error(503, "down")), always(relayed),
		func(context.Context, int) error { server.Cut(); return errUnavailable },
	}
	server.Stream = func(n int, stream grpc.ServerStream) error {
		ctx, dice := stream.Context(), rand.New(rand.NewPCG(19, uint64(n)))
		if dice.IntN(3) == 0 {
			return refusals[dice.IntN(len(refusals))](ctx, n)
		}
		id, _ := strconv.Atoi(metadata.ValueFromIncomingContext(ctx, "id")[0])
		applied[id].Add(1)
		switch dice.IntN(8) {
		case 0, 1, 2:
			return failures[dice.IntN(len(failures))](ctx, n)
		case 3:
			return replyTwice(stream)
		case 4:
			_ = stream.SendMsg(&order{}) // another handler may have cut the connection
			return always(errUnavailable, "0")(ctx, n)
		}
		return stream.SendMsg(&order{})
	}
	p := retry.Policy{Backoff: retry.Fixed(time.Millisecond), MaxAttempts: retry.Unlimited, MaxRetryAfter: time.Hour}
	conn := dial(t, server.Start(t), retrygrpc.Interceptor{Policy: p})
	// Only the handler of a stream can send two replies, or a reply and a failure.
	unary := func(ctx context.Context, _ shoppb.OrdersClient, req *order, _ ...grpc.CallOption) error {
		return conn.Invoke(ctx, shoppb.Orders_Ship_FullMethodName, req, &order{})
	}

	var succeeded, unknown atomic.Int32
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for id := caller * each; id < (caller+1)*each; id++ {
				call := []method{unary, ship, upload, exchange}[id%4]
				ctx := metadata.AppendToOutgoingContext(t.Context(), "id", strconv.Itoa(id))
				err := p.Do(ctx, func(ctx context.Context) error { return call(ctx, shoppb.NewOrdersClient(conn), &order{}) })
				if err == nil {
					succeeded.Add(1)
					assert.EqualValues(t, 1, applied[id].Load(), "call %d returned nil", id)
				} else {
					unknown.Add(1)
					assert.ErrorIs(t, err, retry.ErrOutcomeUnknown, "call %d", id)
				}
			}
		})
	}
	wg.Wait()
	server.Down()

	for id := range applied {
		assert.LessOrEqual(t, applied[id].Load(), int32(1), "call %d", id)
	}
	t.Logf("%d succeeded and %d are in doubt, after %d requests", succeeded.Load(), unknown.Load(), server.Calls())
	assert.Positive(t, succeeded.Load())
	assert.Positive(t, unknown.Load())
	assert.Greater(t, server.Calls(), callers*each, "what was refused is repeated")
}
