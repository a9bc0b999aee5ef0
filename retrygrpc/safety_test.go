package retrygrpc_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
)

func TestWhatMakesACallSafeToRepeat(t *testing.T) {
	isCharge := func(method string) bool { return method == shoppb.Orders_Charge_FullMethodName }
	for name, tt := range map[string]struct {
		method string
		safe   func(string) bool
		opts   []grpc.CallOption
		calls  int
	}{
		"NO_SIDE_EFFECTS":       {method: "/shop.Orders/Get", calls: 3},
		"IDEMPOTENT":            {method: "/shop.Orders/Put", calls: 3},
		"nothing":               {method: "/shop.Orders/Charge", calls: 1},
		"Safe":                  {method: "/shop.Orders/Charge", safe: isCharge, calls: 3},
		"Safe takes none away":  {method: "/shop.Orders/Get", safe: isCharge, calls: 3},
		"Idempotent":            {method: "/shop.Orders/Charge", opts: []grpc.CallOption{retrygrpc.Idempotent()}, calls: 3},
		"no descriptor":         {method: "/other.Service/Get", safe: isCharge, calls: 1},
		"the name of a service": {method: "/shop/Orders", calls: 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, always(errUnavailable), grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return errUnavailable }))
			conn := dial(t, server, retrygrpc.Interceptor{Policy: threeAttempts(), Safe: tt.safe})
			for range 2 { // the second time, the method's level is known
				var e *retry.Error
				if assert.ErrorAs(t, conn.Invoke(t.Context(), tt.method, &order{}, &order{}, tt.opts...), &e) {
					assert.Equal(t, tt.calls, e.Attempts)
				}
			}
		})
	}
}

func TestNoUnsafeCallIsAppliedTwiceThroughCutsAndRestarts(t *testing.T) {
	const callers, each = 100, 20
	var (
		applied [callers * each]atomic.Int32
		results [callers * each]error
		retries atomic.Int64
		server  = new(shoptest.Server)
		restart = make(chan struct{}, 2)
	)
	apply := func(n int, req *order) {
		applied[req.GetId()].Add(1)
		if n == 200 || n == 600 {
			restart <- struct{}{}
		} else if rand.New(rand.NewPCG(1, uint64(n))).IntN(250) == 0 {
			server.Cut()
		}
	}
	server.Unary = func(_ context.Context, n int, req *order) (*order, error) { apply(n, req); return req, nil }
	server.Stream = func(n int, stream grpc.ServerStream) error {
		apply(n, shoptest.Request(stream))
		return stream.SendMsg(&order{})
	}
	retried := make(chan struct{})
	client := connect(t, server.Start(t), retry.Policy{
		MaxAttempts: retry.Unlimited, Backoff: retry.Fixed(2 * time.Millisecond),
		OnRetry: func(context.Context, retry.Attempt, time.Duration) {
			retries.Add(1)
			select {
			case retried <- struct{}{}:
			default:
			}
		},
	})

	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for id := caller * each; id < (caller+1)*each; id++ {
				results[id] = []method{charge, ship}[id%2](t.Context(), client, &order{Id: int64(id)})
			}
		})
	}
	finished := make(chan struct{})
	go func() { wg.Wait(); close(finished) }()
	for range 2 {
		select {
		case <-restart:
			server.Down()
		case <-finished:
			t.Fatal("the calls ended before the server had been restarted twice")
		}
		select {
		case <-retried: // a call has found it down
		case <-finished:
		}
		server.Up()
	}
	<-finished

	var succeeded, unknown int
	for id, err := range results {
		if err == nil {
			succeeded++
			assert.EqualValues(t, 1, applied[id].Load(), "call %d returned nil", id)
		} else {
			unknown++
			assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
			assert.LessOrEqual(t, applied[id].Load(), int32(1), "call %d", id)
		}
	}
	t.Logf("%d succeeded, %d unknown, %d retries", succeeded, unknown, retries.Load())
	assert.Positive(t, succeeded)
	assert.Positive(t, unknown)
	assert.Positive(t, retries.Load())
}
