package interop_test

import (
	"testing"
	"time"

	grpcretry "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
)

func withMiddleware() grpc.DialOption {
	option := grpc.WithChainUnaryInterceptor(grpcretry.UnaryClientInterceptor(
		grpcretry.WithMax(3),
		grpcretry.WithBackoff(grpcretry.BackoffExponential(50*time.Millisecond)),
		grpcretry.WithPerRetryTimeout(5*time.Second)))
	return option
}

func withRetrygrpc() grpc.DialOption {
	option := grpc.WithChainUnaryInterceptor(retrygrpc.Interceptor{
		Policy: retry.Policy{
			MaxAttempts:    3,
			Backoff:        retry.Exponential{Base: 50 * time.Millisecond},
			AttemptTimeout: 5 * time.Second,
		},
		Safe: func(method string) bool { return method != "/shop.Orders/Charge" },
	}.Unary)
	return option
}

func TestMovingFromMiddlewareStopsRepeatingOnlyTheUnsafeCall(t *testing.T) {
	for name, tt := range map[string]struct {
		option  grpc.DialOption
		charges int
	}{"before": {withMiddleware(), 3}, "after": {withRetrygrpc(), 1}} {
		t.Run(name, func(t *testing.T) {
			server := failing(t, 100)
			client := shoppb.NewOrdersClient(server.Dial(t, tt.option))

			_, err := client.Get(t.Context(), &shoppb.Order{})
			assert.Equal(t, codes.Unavailable, status.Code(err))
			assert.Equal(t, 3, server.Calls())

			_, err = client.Charge(t.Context(), &shoppb.Order{})
			assert.Equal(t, codes.Unavailable, status.Code(err))
			require.Equal(t, tt.charges, server.Calls()-3)
		})
	}
}
