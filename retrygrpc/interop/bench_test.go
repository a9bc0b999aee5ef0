package interop_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	grpcretry "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
)

// eachLibrary runs a benchmark for each interceptor, set to 5 attempts, and for none.
func eachLibrary(b *testing.B, run func(*testing.B, grpc.UnaryClientInterceptor)) {
	for _, library := range []struct {
		name        string
		interceptor grpc.UnaryClientInterceptor
	}{
		{"bare", func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			return next(ctx, method, req, reply, cc, opts...)
		}},
		{"retrygrpc", retrygrpc.Interceptor{}.Unary},
		{"go-grpc-middleware", grpcretry.UnaryClientInterceptor(grpcretry.WithMax(5))},
		{"failsafe-go", failsafegrpc.NewUnaryClientInterceptor(failsafegrpc.NewRetryPolicyBuilder[any]().WithMaxAttempts(5).Build())},
	} {
		b.Run(library.name, func(b *testing.B) {
			b.ReportAllocs()
			run(b, library.interceptor)
		})
	}
}

// BenchmarkFirstTry measures the interceptor alone, over an invoker that does
// nothing. It leaves out what grpc-go does for retrygrpc's two call options.
func BenchmarkFirstTry(b *testing.B) {
	invoker := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	msg, opts := &shoppb.Order{}, []grpc.CallOption{grpc.StaticMethod()} // as generated code passes
	eachLibrary(b, func(b *testing.B, intercept grpc.UnaryClientInterceptor) {
		ctx := b.Context()
		for b.Loop() {
			if err := intercept(ctx, shoppb.Orders_Get_FullMethodName, msg, msg, nil, invoker, opts...); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkFailure measures the interceptor alone, on a final status and on one that it retries with no wait.
func BenchmarkFailure(b *testing.B) {
	msg, opts := &shoppb.Order{}, []grpc.CallOption{grpc.StaticMethod()}
	for _, row := range []struct {
		code     codes.Code
		attempts int
	}{{codes.NotFound, 1}, {codes.Unavailable, 5}} {
		for _, library := range []struct {
			name      string
			intercept grpc.UnaryClientInterceptor
		}{
			{"retrygrpc", retrygrpc.Interceptor{Policy: retry.Policy{Backoff: retry.Fixed(0)}}.Unary},
			{"go-grpc-middleware", grpcretry.UnaryClientInterceptor(grpcretry.WithMax(5), grpcretry.WithBackoff(grpcretry.BackoffLinear(0)))},
			{"failsafe-go", failsafegrpc.NewUnaryClientInterceptor(failsafegrpc.NewRetryPolicyBuilder[any]().WithMaxAttempts(5).ReturnLastFailure().Build())},
		} {
			b.Run(row.code.String()+"/"+library.name, func(b *testing.B) {
				ctx, failure, attempts := b.Context(), status.Error(row.code, "no"), 0
				invoker := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
					attempts++
					return failure
				}
				var err error
				b.ReportAllocs()
				for b.Loop() {
					err = library.intercept(ctx, shoppb.Orders_Get_FullMethodName, msg, msg, nil, invoker, opts...)
				}
				require.Equal(b, row.code, status.Code(err))
				require.Equal(b, b.N*row.attempts, attempts)
			})
		}
	}
}

// BenchmarkStream measures a whole server stream on loopback, the server's work included.
func BenchmarkStream(b *testing.B) {
	for _, messages := range []int{1, 1000} {
		server := (&shoptest.Server{Stream: func(_ int, stream grpc.ServerStream) (err error) {
			for i := 0; i < messages && err == nil; i++ {
				err = stream.SendMsg(shoptest.Request(stream))
			}
			return err
		}}).Start(b)
		for _, library := range []struct {
			name      string
			intercept grpc.StreamClientInterceptor
		}{
			{"bare", nil},
			{"retrygrpc", retrygrpc.Interceptor{}.Stream},
			{"go-grpc-middleware", grpcretry.StreamClientInterceptor(grpcretry.WithMax(5))},
		} {
			b.Run(fmt.Sprintf("messages=%d/%s", messages, library.name), func(b *testing.B) {
				client := shoppb.NewOrdersClient(server.Dial(b, grpc.WithStreamInterceptor(library.intercept)))
				b.ReportAllocs()
				for b.Loop() {
					stream, err := client.Watch(b.Context(), &shoppb.Order{Id: 7})
					got := -1
					for ; err == nil; got++ {
						_, err = stream.Recv()
					}
					if err != io.EOF || got != messages {
						b.Fatal(got, err)
					}
				}
			})
		}
	}
}

// BenchmarkLoopback measures a whole call that is safe to repeat, the server's work included.
func BenchmarkLoopback(b *testing.B) { loopback(b, shoppb.OrdersClient.Get) }

// BenchmarkLoopbackUnsafe does so for a call that is not, of which retrygrpc must learn more.
func BenchmarkLoopbackUnsafe(b *testing.B) { loopback(b, shoppb.OrdersClient.Charge) }

func loopback(b *testing.B, call func(shoppb.OrdersClient, context.Context, *shoppb.Order, ...grpc.CallOption) (*shoppb.Order, error)) {
	server := (&shoptest.Server{
		Unary: func(_ context.Context, _ int, req *shoppb.Order) (*shoppb.Order, error) { return req, nil },
	}).Start(b)
	eachLibrary(b, func(b *testing.B, intercept grpc.UnaryClientInterceptor) {
		ctx, req := b.Context(), &shoppb.Order{Id: 7}
		client := shoppb.NewOrdersClient(server.Dial(b, grpc.WithUnaryInterceptor(intercept)))
		for b.Loop() {
			if _, err := call(client, ctx, req); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkUnaryPushback(b *testing.B) {
	b.ReportAllocs()
	ctx, handler := b.Context(), func(context.Context, any) (any, error) { return nil, nil }
	for b.Loop() {
		if _, err := retrygrpc.UnaryPushback(ctx, nil, nil, handler); err != nil {
			b.Fatal(err)
		}
	}
}
