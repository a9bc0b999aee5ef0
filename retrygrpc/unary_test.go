package retrygrpc_test

import (
	"context"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
)

func TestLimitsReachTheServerAsItsDeadline(t *testing.T) {
	for name, p := range map[string]retry.Policy{"AttemptTimeout": {AttemptTimeout: time.Hour}, "Budget": {Budget: time.Hour}} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, func(ctx context.Context, _ int) error {
				deadline, _ := ctx.Deadline()
				assert.WithinDuration(t, time.Now().Add(time.Hour), deadline, 10*time.Minute)
				return nil
			})
			require.NoError(t, get(t.Context(), connect(t, server, p), &order{}))
		})
	}
}

func TestAttemptThatTimesOutIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	p, clock := instant()
	p.AttemptTimeout = time.Minute
	server := serve(t, func(ctx context.Context, n int) error {
		if n == 2 {
			return nil
		}
		assert.NoError(t, clock.Sleep(t.Context(), time.Minute))
		return hang(ctx, n)
	})
	client := connect(t, server, p)

	require.NoError(t, get(t.Context(), client, &order{}))

	err := charge(t.Context(), client, &order{})
	assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
	assert.Equal(t, 3, server.Calls())
}

func TestErrorNamesTheRealFailureBeforeTheBudgetEnded(t *testing.T) {
	p, clock := instant()
	p.Budget = time.Minute
	server := serve(t, func(ctx context.Context, n int) error {
		if n == 1 {
			return errUnavailable
		}
		assert.NoError(t, clock.Sleep(t.Context(), time.Minute))
		return hang(ctx, n)
	})
	err := get(t.Context(), connect(t, server, p), &order{})

	assert.ErrorIs(t, gaveUp(t, err, retry.ReasonBudget).Err, errUnavailable)
	assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
}

// invokeWith runs the interceptor over a function that stands for the rest of the chain.
func invokeWith(ctx context.Context, i retrygrpc.Interceptor, reply any, next func() error) error {
	return i.Unary(ctx, shoppb.Orders_Get_FullMethodName, &order{}, reply, nil,
		func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return next() })
}

func TestReplyIsTheLastAttemptsAlone(t *testing.T) {
	// A Go handler cannot send a reply and then fail, but a stream's handler can.
	server := serveStream(t, func(n int, stream grpc.ServerStream) error {
		if n == 1 {
			assert.NoError(t, stream.SendMsg(&order{Note: "stale"}))
		}
		return errUnavailable
	})
	var reply order
	err := dial(t, server, retrygrpc.Interceptor{Policy: threeAttempts()}).Invoke(t.Context(), shoppb.Orders_Watch_FullMethodName, &order{}, &reply)
	gaveUp(t, err, retry.ReasonAttempts)
	assert.Empty(t, reply.GetNote())
}

func TestCustomCodecsReplyIsPutBackAsItCame(t *testing.T) {
	type frame struct{ format, data string }
	reply := frame{format: "json"}
	var seen []frame
	err := invokeWith(t.Context(), retrygrpc.Interceptor{Policy: threeAttempts()}, &reply, func() error {
		seen = append(seen, reply)
		reply.data = "partial"
		return errUnavailable
	})
	gaveUp(t, err, retry.ReasonAttempts)
	assert.Equal(t, []frame{{format: "json"}, {format: "json"}, {format: "json"}}, seen)
}

type uncomparableError []string

func (uncomparableError) Error() string { return "uncomparable" }

func TestAwkwardValuesCauseNoPanic(t *testing.T) {
	for _, awkward := range []error{uncomparableError{}, (*url.Error)(nil), (*retry.Error)(nil), fmt.Errorf("wrapped: %w", (*url.Error)(nil))} {
		for _, reply := range []any{nil, (*order)(nil), "no pointer"} {
			err := invokeWith(t.Context(), retrygrpc.Interceptor{Policy: threeAttempts()}, reply, func() error { return awkward })
			assert.ErrorContains(t, err, "gave up after 3 attempts")
			assert.Equal(t, codes.Unknown, status.Code(err))
		}
	}
}

// grpc-go makes one more, for the trailer.
func TestFirstTryMakesOneAllocation(t *testing.T) {
	var i retrygrpc.Interceptor
	var kept []grpc.CallOption
	invoker := func(_ context.Context, _ string, _, _ any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
		kept = opts
		return nil
	}
	ctx, msg, opts := t.Context(), &order{}, []grpc.CallOption{grpc.StaticMethod()}
	assert.Equal(t, 1.0, testing.AllocsPerRun(100, func() {
		_ = i.Unary(ctx, shoppb.Orders_Get_FullMethodName, msg, msg, nil, invoker, opts...)
	}))
	assert.Contains(t, kept, grpc.StaticMethod())
}
