package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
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
	"github.com/retry/retry/retryhedge"
)

func hedged(t *testing.T, server *shoptest.Server, h *retryhedge.Hedger, opts ...grpc.DialOption) shoppb.OrdersClient {
	safe := func(string) bool { return true }
	return shoppb.NewOrdersClient(dial(t, server, retrygrpc.Interceptor{Policy: threeAttempts(), Safe: safe, Hedger: h}, opts...))
}

// race serves one call's two copies, which are told apart by their arrival. The
// first waits until the second has come. Each sets its number in its metadata.
func race(t *testing.T, first, second func(ctx context.Context, n int) error) *shoptest.Server {
	both := make(chan struct{})
	return serve(t, func(ctx context.Context, n int) error {
		md := metadata.Pairs("call", strconv.Itoa(n))
		_, _ = grpc.SetHeader(ctx, md), grpc.SetTrailer(ctx, md) // the loser may have been cancelled
		switch n {
		case 1:
			<-both
			return first(ctx, n)
		case 2:
			close(both)
			return second(ctx, n)
		}
		return nil
	})
}

func TestFasterCopyGivesTheReplyAndTheMetadata(t *testing.T) {
	for _, winner := range []int{1, 2} {
		freed := make(chan struct{})
		run := func(ctx context.Context, n int) error {
			if n == winner {
				return nil
			}
			defer close(freed)
			return hang(ctx, n)
		}
		h := &retryhedge.Hedger{After: time.Millisecond}
		var header, trailer metadata.MD
		var from peer.Peer
		var finished int

		reply, err := hedged(t, race(t, run, run), h).Get(t.Context(), &order{},
			grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from), grpc.OnFinish(func(error) { finished++ }))

		require.NoError(t, err)
		assert.EqualValues(t, winner, reply.GetId())
		assert.Equal(t, []string{strconv.Itoa(winner)}, header["call"])
		assert.Equal(t, []string{strconv.Itoa(winner)}, trailer["call"])
		assert.NotNil(t, from.Addr)
		assert.Equal(t, 1, finished)
		assert.EqualValues(t, 1, h.Stats().Hedges)
		<-freed // the loser's stream ends at the server too
	}
}

func TestSecondCopysReplyReplacesWhatTheFirstWrote(t *testing.T) {
	var reply order
	invoker := func(ctx context.Context, _ string, _, into any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
		if into == &reply {
			reply.Note = "loser"
			return hang(ctx, 0)
		}
		into.(*order).Id = 2
		return nil
	}
	i := retrygrpc.Interceptor{Hedger: &retryhedge.Hedger{After: time.Millisecond}}
	require.NoError(t, i.Unary(t.Context(), shoppb.Orders_Get_FullMethodName, &order{}, &reply, nil, invoker))
	assert.EqualValues(t, 2, reply.GetId())
	assert.Empty(t, reply.GetNote())
}

func TestCopyThatFailsWaitsForTheOther(t *testing.T) {
	failed := make(chan struct{})
	tell := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := next(ctx, method, req, reply, cc, opts...)
		if err != nil {
			close(failed)
		}
		return err
	}
	server := race(t, func(context.Context, int) error { <-failed; return nil }, always(errUnavailable))
	reply, err := hedged(t, server, &retryhedge.Hedger{After: time.Millisecond}, grpc.WithChainUnaryInterceptor(tell)).Get(t.Context(), &order{})
	require.NoError(t, err)
	assert.EqualValues(t, 1, reply.GetId())
}

func TestAnswerWinsARace(t *testing.T) {
	notFound := status.Error(codes.NotFound, "none")
	err := get(t.Context(), hedged(t, race(t, hang, always(notFound)), &retryhedge.Hedger{After: time.Millisecond}), &order{})
	assert.IsType(t, notFound, err)
	assertStatus(t, notFound, err)
}

func TestTwoCopiesAreOneAttempt(t *testing.T) {
	p, clock := instant()
	refuse := always(errUnavailable, "7000")
	client := hedged(t, race(t, refuse, refuse), &retryhedge.Hedger{After: time.Millisecond})
	require.NoError(t, get(t.Context(), client, &order{}, retrygrpc.WithPolicy(p)))
	assert.Equal(t, []time.Duration{7 * time.Second}, clock.Waits())
}

// inOrder is a later interceptor that holds back the error second until a copy has got errUnavailable.
func inOrder(second error) grpc.DialOption {
	firstFailed := make(chan struct{})
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := next(ctx, method, req, reply, cc, opts...)
		if errors.Is(err, second) {
			<-firstFailed
		} else if errors.Is(err, errUnavailable) {
			close(firstFailed)
		}
		return err
	})
}

func TestLongerWaitOfTwoFailedCopiesCounts(t *testing.T) {
	busy, info := status.Error(codes.ResourceExhausted, "busy"), withRetryInfo(t, codes.ResourceExhausted, 30*time.Second)
	for name, tt := range map[string]struct {
		first, second func(context.Context, int) error
		secondErr     error
	}{
		"pushback, second":  {always(errUnavailable), always(busy, "30000"), busy},
		"RetryInfo, second": {always(errUnavailable), always(info), info},
		"longer, second":    {always(errUnavailable, "2000"), always(busy, "30000"), busy},
		"longer, first":     {always(errUnavailable, "30000"), always(busy, "2000"), busy},
	} {
		t.Run(name, func(t *testing.T) {
			p, clock := instant()
			client := hedged(t, race(t, tt.first, tt.second), &retryhedge.Hedger{After: time.Millisecond}, inOrder(tt.secondErr))
			require.NoError(t, get(t.Context(), client, &order{}, retrygrpc.WithPolicy(p)))
			assert.Equal(t, []time.Duration{30 * time.Second}, clock.Waits())
		})
	}
}

func TestCopyWhoseInnerLoopWasShutDownWaitsForTheOther(t *testing.T) {
	failed := make(chan struct{})
	inner := retrygrpc.Interceptor{Policy: shutDown(threeAttempts())}
	tell := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := inner.Unary(ctx, method, req, reply, cc, next, opts...)
		if errors.Is(err, errUnavailable) {
			close(failed)
		}
		return err
	}
	server := race(t, func(context.Context, int) error { <-failed; return nil }, always(errUnavailable))
	reply, err := hedged(t, server, &retryhedge.Hedger{After: time.Millisecond}, grpc.WithChainUnaryInterceptor(tell)).Get(t.Context(), &order{})
	require.NoError(t, err)
	assert.EqualValues(t, 1, reply.GetId())
}

func TestInvalidHedgerRunsNoHook(t *testing.T) {
	p := retry.Policy{
		BeforeAttempt: func(ctx context.Context, _ retry.Attempt) context.Context { t.Error("BeforeAttempt ran"); return ctx },
		OnGiveUp:      func(context.Context, *retry.Error) error { t.Error("OnGiveUp ran"); return nil },
	}
	ctx := retry.WithGiveUpHook(t.Context(), func(*retry.Error) { t.Error("the context's hook ran") })
	for _, h := range []*retryhedge.Hedger{{Extra: 2}, {Extra: -1}, {Extra: math.NaN()}, {After: -1}} {
		var finished []error
		err := get(ctx, hedged(t, serve(t, always(nil)), h), &order{},
			retrygrpc.WithPolicy(p), grpc.OnFinish(func(err error) { finished = append(finished, err) }))
		assert.ErrorIs(t, err, retry.ErrInvalidPolicy)
		assert.NotErrorAs(t, err, new(*retry.Error))
		assert.Equal(t, []error{err}, finished)
	}
}

func TestOnlyUnaryCallsWithNoSideEffectsAreHedged(t *testing.T) {
	h := &retryhedge.Hedger{After: time.Nanosecond}
	server := serve(t, always(nil))
	client := hedged(t, server, h)

	_, err := client.Put(t.Context(), &order{})
	require.NoError(t, err)
	require.NoError(t, charge(t.Context(), client, &order{}, retrygrpc.Idempotent()))
	require.NoError(t, watch(t.Context(), client, &order{}))
	require.NoError(t, invokeWith(t.Context(), retrygrpc.Interceptor{Hedger: h}, new(string), func() error { return nil }))

	assert.Equal(t, 3, server.Calls())
	assert.Zero(t, h.Stats().Calls)
}

func TestInvalidHedgerMakesNoCall(t *testing.T) {
	server := serve(t, always(nil))
	err := get(t.Context(), hedged(t, server, &retryhedge.Hedger{Extra: 2}), &order{})
	assert.ErrorIs(t, err, retry.ErrInvalidPolicy)
	assert.Equal(t, codes.Internal, status.Code(err))
	assert.Contains(t, status.Convert(err).Message(), "Extra")
	assert.Zero(t, server.Calls())
}

// With -race, this finds anything that two copies both write to.
func TestCopiesThatFinishTogetherShareNothing(t *testing.T) {
	h := &retryhedge.Hedger{Extra: 1, After: time.Microsecond}
	client := hedged(t, serve(t, func(ctx context.Context, n int) error {
		return grpc.SetTrailer(ctx, metadata.Pairs("call", strconv.Itoa(n)))
	}), h)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 50 {
				var header, trailer metadata.MD
				reply, err := client.Get(t.Context(), &order{Note: "shared"}, grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(new(peer.Peer)))
				assert.NoError(t, err)
				assert.Equal(t, []string{strconv.FormatInt(reply.GetId(), 10)}, trailer["call"])
			}
		})
	}
	wg.Wait()
	assert.Positive(t, h.Stats().Hedges)
}

func TestInterceptorRefusesTheSameHedgersAsRetryhedge(t *testing.T) {
	server := serve(t, always(nil))
	for _, extra := range []float64{math.Inf(-1), -1e-9, 0, 0.05, 1, 1 + 1e-9, math.NaN()} {
		for _, after := range []time.Duration{-1, 0, time.Hour} {
			h := &retryhedge.Hedger{Extra: extra, After: after}
			_, want := retryhedge.Do(t.Context(), h, func(context.Context) (int, error) { return 0, nil })
			assert.Equal(t, fmt.Sprint(want), fmt.Sprint(get(t.Context(), hedged(t, server, h), &order{})))
		}
	}
}
