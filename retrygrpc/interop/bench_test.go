package interop_test

import (
	"context"
	"testing"

	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	grpcretry "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"google.golang.org/grpc"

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
