package retrygrpc_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
)

func TestEveryCodeAgainstASafeAndAnUnsafeMethod(t *testing.T) {
	retried := []codes.Code{codes.Unknown, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Aborted, codes.Internal, codes.Unavailable}
	doubtful := []codes.Code{codes.Canceled, codes.Unknown, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Internal, codes.Unavailable}

	eachKind(t, func(t *testing.T, safe, unsafe method) {
		for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
			st, err := status.New(code, "100% \"broken\"").WithDetails(&errdetails.ErrorInfo{Reason: "TEST"})
			require.NoError(t, err)

			check := func(t *testing.T, call method, calls int, unknown bool) {
				server, p := serve(t, always(st.Err())), threeAttempts()
				var giveUps int
				p.OnGiveUp = func(context.Context, *retry.Error) error { giveUps++; return nil }

				err := call(t.Context(), connect(t, server, p), &order{})

				assert.Equal(t, calls, server.Calls())
				assertStatus(t, st.Err(), err)
				assert.Equal(t, unknown, errors.Is(err, retry.ErrOutcomeUnknown))
				if calls == 1 && !unknown {
					assert.IsType(t, st.Err(), err, "an answer is untouched")
					assert.Zero(t, giveUps)
				} else {
					assert.ErrorAs(t, err, new(*retry.Error))
					assert.Equal(t, 1, giveUps)
				}
			}
			t.Run(code.String()+"/safe", func(t *testing.T) {
				if slices.Contains(retried, code) {
					check(t, safe, 3, false)
				} else {
					check(t, safe, 1, false)
				}
			})
			t.Run(code.String()+"/unsafe", func(t *testing.T) { check(t, unsafe, 1, slices.Contains(doubtful, code)) })
		}
	})
}

func TestUnsafeCallIsMadeOnceWhenItsConnectionIsCut(t *testing.T) {
	eachKind(t, func(t *testing.T, _, unsafe method) {
		var server *shoptest.Server
		known := make(chan struct{})
		server = serve(t, func(context.Context, int) error { <-known; server.Cut(); return nil })
		close(known)
		client := connect(t, server, threeAttempts())

		err := threeAttempts().Do(t.Context(), func(ctx context.Context) error { return unsafe(ctx, client, &order{}) })

		assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.ErrorContains(t, err, "outcome unknown")
		assert.Equal(t, codes.Unavailable, status.Code(err))
		assert.Equal(t, 1, server.Calls())
	})
}

func TestUnsafeCallIsRepeatedUntilTheServerIsBack(t *testing.T) {
	eachKind(t, func(t *testing.T, _, unsafe method) {
		server := serve(t, always(nil))
		server.Down()
		require.NoError(t, unsafe(t.Context(), connect(t, server, untilBack(server)), &order{}))
		assert.Equal(t, 1, server.Calls())
	})
}

func TestCallThatNeverLeftHasAKnownOutcome(t *testing.T) {
	eachKind(t, func(t *testing.T, _, unsafe method) {
		server := serve(t, always(nil))
		server.Down()
		err := unsafe(t.Context(), connect(t, server, threeAttempts()), &order{})
		gaveUp(t, err, retry.ReasonAttempts)
		assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.Equal(t, codes.Unavailable, status.Code(err))
	})
}

func TestWhatThePolicyMayChange(t *testing.T) {
	notFound, aborted := status.Error(codes.NotFound, "none"), status.Error(codes.Aborted, "conflict")
	everything := func(p *retry.Policy) { p.Classify = func(error) retry.Class { return retry.ClassTransient } }
	for name, tt := range map[string]struct {
		set          func(*retry.Policy)
		err          error
		safe, unsafe int
	}{
		"a classifier waits out NotFound, if that is safe": {everything, notFound, 3, 1},
		"a classifier repeats no Aborted":                  {everything, aborted, 3, 1},
		"a classifier repeats no unknown outcome":          {everything, errUnavailable, 3, 1},
		"RetryOutcomeUnknown does":                         {func(p *retry.Policy) { p.RetryOutcomeUnknown = true }, errUnavailable, 3, 3},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, safe, unsafe method) {
				server, p := serve(t, always(tt.err)), threeAttempts()
				tt.set(&p)
				client := connect(t, server, p)
				assertStatus(t, tt.err, safe(t.Context(), client, &order{}))
				assert.Equal(t, tt.safe, server.Calls())
				assertStatus(t, tt.err, unsafe(t.Context(), client, &order{}))
				assert.Equal(t, tt.unsafe, server.Calls()-tt.safe)
			})
		})
	}
}

func TestEnclosingLoopRetriesAborted(t *testing.T) {
	server := serve(t, atFirst(status.Error(codes.Aborted, "conflict")))
	client := connect(t, server, threeAttempts())
	var rounds int
	require.NoError(t, threeAttempts().Do(t.Context(), func(ctx context.Context) error {
		rounds++
		return charge(ctx, client, &order{})
	}))
	assert.Equal(t, 2, rounds)
}

func TestCallThatCanNeverBeSentIsMadeOnce(t *testing.T) {
	big := &order{Note: strings.Repeat("x", 200)}
	for name, tt := range map[string]struct {
		req    *order
		md     metadata.MD
		call   []grpc.CallOption
		server []grpc.ServerOption
		code   codes.Code
	}{
		"too large for the client":   {req: big, call: []grpc.CallOption{grpc.MaxCallSendMsgSize(100)}, code: codes.ResourceExhausted},
		"too large for the server":   {req: big, server: []grpc.ServerOption{grpc.MaxRecvMsgSize(100)}, code: codes.ResourceExhausted},
		"reply too large to receive": {call: []grpc.CallOption{grpc.MaxCallRecvMsgSize(1)}, code: codes.ResourceExhausted},
		"reply too large to send":    {server: []grpc.ServerOption{grpc.MaxSendMsgSize(1)}, code: codes.ResourceExhausted},
		"invalid UTF-8":              {req: &order{Note: "\xff"}, code: codes.Internal},
		"bad metadata key":           {md: metadata.MD{"a b": {"c"}}, code: codes.Internal},
		"empty metadata key":         {md: metadata.MD{"": {"c"}}, code: codes.Internal},
		"bad metadata value":         {md: metadata.MD{"a": {"\n"}}, code: codes.Internal},
		"no such compressor":         {call: []grpc.CallOption{grpc.UseCompressor("none")}, code: codes.Internal},
		"no such codec":              {call: []grpc.CallOption{grpc.CallContentSubtype("none")}, code: codes.Internal},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, safe, _ method) {
				p, clock := instant()
				client := connect(t, serve(t, always(nil), tt.server...), p)
				ctx := metadata.NewOutgoingContext(t.Context(), tt.md)

				err := p.Do(ctx, func(ctx context.Context) error { return safe(ctx, client, tt.req, tt.call...) })

				assert.Equal(t, tt.code, status.Code(err), "%v", err)
				assert.Empty(t, clock.Waits(), "neither loop waits")
			})
		})
	}
}

func TestUnsafeCallWhoseReplyIsTooLargeHasTakenEffect(t *testing.T) {
	eachKind(t, func(t *testing.T, _, unsafe method) {
		err := unsafe(t.Context(), connect(t, serve(t, always(nil)), threeAttempts()), &order{}, grpc.MaxCallRecvMsgSize(1))
		assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	})
}

func TestEndedContextSetsTheCode(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, unsafe method) {
		t.Run("before the call", func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), -1)
			defer cancel()
			err := unsafe(ctx, connect(t, serve(t, hang), retry.Policy{}), &order{})
			assertStatus(t, status.FromContextError(context.DeadlineExceeded).Err(), err)
			assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
		})
		t.Run("in a wait", func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p := retry.Policy{OnRetry: func(context.Context, retry.Attempt, time.Duration) { cancel() }}
			err := safe(ctx, connect(t, serve(t, always(errUnavailable)), p), &order{})
			assertStatus(t, status.FromContextError(context.Canceled).Err(), err)
			assert.ErrorIs(t, err, errUnavailable)
			assert.ErrorIs(t, err, context.Canceled)
		})
		t.Run("in an attempt", func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			server := serve(t, func(ctx context.Context, n int) error { cancel(); return hang(ctx, n) })
			err := unsafe(ctx, connect(t, server, retry.Policy{}), &order{})
			gaveUp(t, err, retry.ReasonCanceled)
			assert.Equal(t, codes.Canceled, status.Code(err))
			assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		})
		t.Run("but not a deadline that is still to come", func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := safe(ctx, connect(t, serve(t, always(errUnavailable)), retry.Policy{Backoff: retry.Fixed(time.Hour)}), &order{})
			gaveUp(t, err, retry.ReasonDeadline)
			assertStatus(t, errUnavailable, err)
		})
	})
}

func TestClosedConnectionIsNotRetried(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		conn := dial(t, serve(t, always(nil)), retrygrpc.Interceptor{Policy: threeAttempts()})
		require.NoError(t, conn.Close())
		err := safe(t.Context(), shoppb.NewOrdersClient(conn), &order{})
		assert.Equal(t, 1, gaveUp(t, err, retry.ReasonPermanent).Attempts)
		assert.Equal(t, codes.Canceled, status.Code(err))
	})
}

func TestBadCertificateIsNotRetried(t *testing.T) {
	stranger := httptest.NewUnstartedServer(nil)
	stranger.EnableHTTP2, stranger.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	stranger.StartTLS()
	defer stranger.Close()
	i := retrygrpc.Interceptor{Policy: threeAttempts()}
	conn, err := grpc.NewClient(stranger.Listener.Addr().String(),
		grpc.WithTransportCredentials(credentials.NewTLS(nil)), grpc.WithUnaryInterceptor(i.Unary))
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()

	err = charge(t.Context(), shoppb.NewOrdersClient(conn), &order{})

	assert.Equal(t, 1, gaveUp(t, err, retry.ReasonPermanent).Attempts)
	assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
}

func TestInvalidPolicyMakesNoCall(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		server := serve(t, always(nil))
		err := safe(t.Context(), connect(t, server, retry.Policy{Budget: -1}), &order{})
		assert.ErrorIs(t, err, retry.ErrInvalidPolicy)
		assert.Equal(t, codes.Internal, status.Code(err))
		assert.Contains(t, status.Convert(err).Message(), "Budget")
		assert.Equal(t, retry.ClassPermanent, retry.Classify(err))
		assert.Zero(t, server.Calls())
	})
}

func TestPolicyWithNoNameTakesTheMethods(t *testing.T) {
	server, p := serve(t, always(errUnavailable)), threeAttempts()
	assert.ErrorContains(t, get(t.Context(), connect(t, server, p), &order{}), "/shop.Orders/Get: gave up after 3 attempts")
	p.Name = "orders"
	assert.Equal(t, "orders", gaveUp(t, get(t.Context(), connect(t, server, p), &order{}), retry.ReasonAttempts).Name)
}

func TestBeforeAttemptsValuesReachTheServer(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		seen := make(chan []string, 3)
		server := serve(t, func(ctx context.Context, _ int) error {
			seen <- metadata.ValueFromIncomingContext(ctx, "attempt")
			return errUnavailable
		})
		p := threeAttempts()
		p.AttemptTimeout = time.Hour
		p.BeforeAttempt = func(ctx context.Context, a retry.Attempt) context.Context {
			return metadata.AppendToOutgoingContext(ctx, "attempt", strconv.Itoa(a.Number))
		}
		gaveUp(t, safe(t.Context(), connect(t, server, p), &order{}), retry.ReasonAttempts)
		assert.Equal(t, [][]string{{"1"}, {"2"}, {"3"}}, [][]string{<-seen, <-seen, <-seen})
	})
}

func TestGRPCsOwnRetriesMultiply(t *testing.T) {
	const config = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2, "initialBackoff": "0.001s",
		"maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`
	for want, opts := range map[int][]grpc.DialOption{
		6: {grpc.WithDefaultServiceConfig(config)},
		3: {grpc.WithDefaultServiceConfig(config), grpc.WithDisableRetry()},
	} {
		server := serve(t, always(errUnavailable))
		gaveUp(t, get(t.Context(), connect(t, server, threeAttempts(), opts...), &order{}), retry.ReasonAttempts)
		assert.Equal(t, want, server.Calls())
	}
}

func TestShutdownEndsTheWaitWithTheLastAttemptsStatus(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		shutdown := make(chan struct{})
		server := serve(t, always(errUnavailable))
		p := retry.Policy{
			Backoff: retry.Fixed(time.Hour), Shutdown: shutdown,
			OnRetry: func(context.Context, retry.Attempt, time.Duration) { close(shutdown) },
		}
		err := safe(t.Context(), connect(t, server, p), &order{})

		gaveUp(t, err, retry.ReasonShutdown)
		assertStatus(t, errUnavailable, err)
		assert.NotErrorIs(t, err, context.Canceled)
		assert.Equal(t, 1, server.Calls())
	})
}

func TestShutdownLetsTheRunningCallFinish(t *testing.T) {
	eachKind(t, func(t *testing.T, _, unsafe method) {
		shutdown := make(chan struct{})
		server := serve(t, func(context.Context, int) error { close(shutdown); return nil })
		require.NoError(t, unsafe(t.Context(), connect(t, server, retry.Policy{Shutdown: shutdown}), &order{}))
	})
}

func TestEnclosingLoopsSeeThatTheClientOnlyPutOffItsRetries(t *testing.T) {
	throttled := threeAttempts()
	throttled.Throttle = retry.NewThrottle(1, 0)
	require.Error(t, giveUp(t.Context(), throttled, errUnavailable))
	notFound := status.Error(codes.NotFound, "not yet")

	for reason, inner := range map[retry.Reason]retry.Policy{retry.ReasonThrottled: throttled, retry.ReasonShutdown: shutDown(threeAttempts())} {
		for _, sent := range []error{errUnavailable, notFound} {
			t.Run(reason.String()+"/"+status.Code(sent).String(), func(t *testing.T) {
				eachKind(t, func(t *testing.T, safe, _ method) {
					inner.Classify = retry.Match(retry.ClassTransient, notFound)
					server := serve(t, always(sent, "7000"))
					err := safe(t.Context(), connect(t, server, inner), &order{})
					gaveUp(t, err, reason)
					assertStatus(t, sent, err)

					wait, deadLetter := retry.Policy{Jitter: retry.NoJitter()}.Next(retry.Attempt{Number: 1, Err: err})
					assert.NoError(t, deadLetter, "a queue keeps the job")
					assert.Equal(t, 7*time.Second, wait)
					assert.Equal(t, retry.ClassOverloaded, retry.Unattended().ClassOf(err), "a job comes back later")
					assert.Equal(t, retry.ClassPermanent, retry.Classify(err), "a request path stops")
				})
			})
		}
	}
}
