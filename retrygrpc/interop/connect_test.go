package interop_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrytest"
)

// chargeInALoop makes a call that is not safe to repeat, through an Interceptor and inside a loop.
func chargeInALoop(t *testing.T, addr string) error {
	p := retry.Policy{Clock: retrytest.NewClock()}
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(retrygrpc.Interceptor{Policy: p}.Unary))
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()
	_, err = retry.DoValue(t.Context(), p, func(ctx context.Context) (*shoppb.Order, error) {
		return shoppb.NewOrdersClient(conn).Charge(ctx, &shoppb.Order{})
	})
	return err
}

func TestUnsafeCallToAConnectServerIsMadeOnce(t *testing.T) {
	invitation := connect.NewError(connect.CodeUnavailable, errors.New("try later"))
	invitation.Meta().Set("grpc-retry-pushback-ms", "0")

	for name, tt := range map[string]struct {
		fail    func() error
		unknown bool
	}{
		"a plain error": {func() error { return errors.New("oops") }, true},
		"a panic":       {func() error { panic(http.ErrAbortHandler) }, true},
		"a pushback, which connect sends after headers": {func() error { return invitation }, true},
		"NotFound": {func() error { return connect.NewError(connect.CodeNotFound, errors.New("none")) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			server := httptest.NewUnstartedServer(connect.NewUnaryHandlerSimple(shoppb.Orders_Charge_FullMethodName,
				func(context.Context, *shoppb.Order) (*shoppb.Order, error) {
					calls.Add(1)
					return nil, tt.fail()
				}))
			server.Config.Protocols = new(http.Protocols)
			server.Config.Protocols.SetUnencryptedHTTP2(true)
			server.Start()
			defer server.Close()

			err := chargeInALoop(t, server.Listener.Addr().String())

			require.Error(t, err)
			assert.Equal(t, tt.unknown, errors.Is(err, retry.ErrOutcomeUnknown), "%v", err)
			assert.EqualValues(t, 1, calls.Load())
		})
	}
}
