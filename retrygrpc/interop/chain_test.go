package interop_test

import (
	"context"
	"io"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	otelcodes "go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
)

// The limit makes a stream's context outlive its attempt's.
var retries = retrygrpc.Interceptor{Policy: retry.Policy{Backoff: retry.Fixed(time.Millisecond), AttemptTimeout: time.Minute}}

var withRetries = []grpc.DialOption{grpc.WithChainUnaryInterceptor(retries.Unary), grpc.WithChainStreamInterceptor(retries.Stream)}

// failing starts a server whose first calls fail with Unavailable.
func failing(t *testing.T, failures int, opts ...grpc.ServerOption) *shoptest.Server {
	unavailable := status.Error(codes.Unavailable, "starting")
	return (&shoptest.Server{
		Options: opts,
		Unary: func(_ context.Context, n int, req *shoppb.Order) (*shoppb.Order, error) {
			if n <= failures {
				return nil, unavailable
			}
			return req, nil
		},
		Stream: func(n int, stream grpc.ServerStream) error {
			if n <= failures {
				return unavailable
			}
			return stream.SendMsg(&shoppb.Order{})
		},
	}).Start(t)
}

// eachKind gives a test a function that makes a unary call, and one that reads a stream.
func eachKind(t *testing.T, test func(t *testing.T, call func(context.Context, *grpc.ClientConn))) {
	t.Run("unary", func(t *testing.T) {
		test(t, func(ctx context.Context, conn *grpc.ClientConn) {
			_, err := shoppb.NewOrdersClient(conn).Get(ctx, &shoppb.Order{})
			require.NoError(t, err)
		})
	})
	t.Run("stream", func(t *testing.T) {
		test(t, func(ctx context.Context, conn *grpc.ClientConn) {
			stream, err := shoppb.NewOrdersClient(conn).Watch(ctx, &shoppb.Order{})
			require.NoError(t, err)
			_, err = stream.Recv()
			require.NoError(t, err)
			_, err = stream.Recv()
			require.Equal(t, io.EOF, err)
		})
	})
}

// notes is a list for several goroutines.
type notes struct {
	mu   sync.Mutex
	list []string
}

func (n *notes) add(note string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.list = append(n.list, note)
}

func (n *notes) all() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.list
}

// logCodes is go-grpc-middleware's logging interceptor, which notes the code of each call.
func logCodes(into *notes) []grpc.DialOption {
	logger := logging.LoggerFunc(func(_ context.Context, _ logging.Level, _ string, fields ...any) {
		for field := logging.Fields(fields).Iterator(); field.Next(); {
			if key, value := field.At(); key == "grpc.code" {
				into.add(value.(string))
			}
		}
	})
	finish := logging.WithLogOnEvents(logging.FinishCall)
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(logging.UnaryClientInterceptor(logger, finish)),
		grpc.WithChainStreamInterceptor(logging.StreamClientInterceptor(logger, finish)),
	}
}

// bearer is an auth interceptor that fetches a token each time that it runs.
func bearer(fetch func() (string, error)) []grpc.DialOption {
	sign := func(ctx context.Context) (context.Context, error) {
		token, err := fetch()
		return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), err
	}
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			ctx, err := sign(ctx)
			if err != nil {
				return err
			}
			return next(ctx, method, req, reply, cc, opts...)
		}),
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			ctx, err := sign(ctx)
			if err != nil {
				return nil, err
			}
			return next(ctx, desc, cc, method, opts...)
		}),
	}
}

func TestEarlierInterceptorSeesTheCallAndALaterOneEachAttempt(t *testing.T) {
	eachKind(t, func(t *testing.T, call func(context.Context, *grpc.ClientConn)) {
		var before, after notes
		call(t.Context(), failing(t, 2).Dial(t, slices.Concat(logCodes(&before), withRetries, logCodes(&after))...))
		assert.Equal(t, []string{"OK"}, before.all())
		assert.Equal(t, []string{"Unavailable", "Unavailable", "OK"}, after.all())
	})
}

func TestEachAttemptCarriesOneToken(t *testing.T) {
	for place, want := range map[string][]string{"before": {"1", "1", "1"}, "after": {"1", "2", "3"}} {
		t.Run(place, func(t *testing.T) {
			eachKind(t, func(t *testing.T, call func(context.Context, *grpc.ClientConn)) {
				var tokens notes
				check := func(ctx context.Context) (context.Context, error) {
					assert.Len(t, metadata.ValueFromIncomingContext(ctx, "authorization"), 1)
					token, err := auth.AuthFromMD(ctx, "bearer")
					tokens.add(token)
					return ctx, err
				}
				server := failing(t, 2,
					grpc.ChainUnaryInterceptor(retrygrpc.UnaryPushback, auth.UnaryServerInterceptor(check)),
					grpc.ChainStreamInterceptor(retrygrpc.StreamPushback, auth.StreamServerInterceptor(check)))
				var fetched int
				signer := bearer(func() (string, error) { fetched++; return strconv.Itoa(fetched), nil })
				chain := slices.Concat(withRetries, signer)
				if place == "before" {
					chain = slices.Concat(signer, withRetries)
				}

				call(t.Context(), server.Dial(t, chain...))
				assert.Equal(t, want, tokens.all())
			})
		})
	}
}

func TestUnsafeCallIsRepeatedIfItsTokenCouldNotBeFetched(t *testing.T) {
	var fetches int
	signer := bearer(func() (string, error) {
		if fetches++; fetches == 1 {
			return "", io.ErrUnexpectedEOF
		}
		return "token", nil
	})
	server := failing(t, 0)
	_, err := shoppb.NewOrdersClient(server.Dial(t, slices.Concat(withRetries, signer)...)).Charge(t.Context(), &shoppb.Order{})
	require.NoError(t, err)
	assert.Equal(t, 1, server.Calls())
}

func TestOtelgrpcGivesEachAttemptASpanUnderTheCallers(t *testing.T) {
	eachKind(t, func(t *testing.T, call func(context.Context, *grpc.ClientConn)) {
		spans := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
		tracing := grpc.WithStatsHandler(otelgrpc.NewClientHandler(otelgrpc.WithTracerProvider(provider)))
		ctx, parent := provider.Tracer("test").Start(t.Context(), "caller")
		defer parent.End()

		call(ctx, failing(t, 2).Dial(t, append([]grpc.DialOption{tracing}, withRetries...)...))

		var results []otelcodes.Code
		for _, span := range spans.Ended() {
			results = append(results, span.Status().Code)
			assert.Equal(t, parent.SpanContext().SpanID(), span.Parent().SpanID())
		}
		assert.Equal(t, []otelcodes.Code{otelcodes.Error, otelcodes.Error, otelcodes.Unset}, results)
	})
}
