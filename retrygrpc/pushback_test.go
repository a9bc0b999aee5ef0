package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
	"github.com/retry/retry/retryhttp"
)

func servePushback(t *testing.T, outcome func(ctx context.Context, n int) error) *shoptest.Server {
	return serve(t, outcome, grpc.ChainUnaryInterceptor(retrygrpc.UnaryPushback), grpc.ChainStreamInterceptor(retrygrpc.StreamPushback))
}

// assertPushback checks the trailer that a plain client gets from each kind of call.
func assertPushback(t *testing.T, handler func(context.Context, int) error, want []string) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		var trailer metadata.MD
		_ = safe(t.Context(), shoppb.NewOrdersClient(servePushback(t, handler).Dial(t)), &order{}, grpc.Trailer(&trailer))
		require.NotNil(t, trailer, "the call did not reach the server")
		assert.Equal(t, want, trailer[pushbackKey])
	})
}

var refusal = []string{"-1"}

func giveUp(ctx context.Context, p retry.Policy, err error) error {
	return p.Do(ctx, func(context.Context) error { return err })
}

func TestWhichGiveUpsSendPushback(t *testing.T) {
	down := errors.New("down")
	once := retry.Policy{MaxAttempts: 1}
	empty := retry.Policy{Throttle: retry.NewThrottle(1, 0), Backoff: retry.Fixed(time.Nanosecond)}
	require.Error(t, giveUp(t.Context(), empty, down))
	polls := threeAttempts()
	polls.Budget = time.Minute
	stopping := shutDown(threeAttempts())

	for name, tt := range map[string]struct {
		policy   retry.Policy
		err      error
		canceled bool
		want     []string
	}{
		"attempts exhausted":        {policy: threeAttempts(), err: down, want: refusal},
		"one attempt with a hint":   {policy: once, err: retry.WithRetryAfter(down, time.Second), want: refusal},
		"throttled":                 {policy: empty, err: down, want: refusal},
		"unknown outcome":           {err: fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, down), want: refusal},
		"unknown outcome, once":     {policy: retry.Policy{MaxAttempts: 1, RetryOutcomeUnknown: true}, err: retry.ErrOutcomeUnknown, want: refusal},
		"no give-up":                {},
		"one attempt":               {policy: once, err: down},
		"a nil pointer":             {policy: once, err: (*url.Error)(nil)},
		"a cache miss":              {err: retry.Permanent(errors.New("miss"))},
		"a shutdown":                {policy: stopping, err: retry.WithRetryAfter(down, time.Second)},
		"an inner loop's shutdown":  {policy: threeAttempts(), err: giveUp(t.Context(), stopping, retry.WithRetryAfter(down, time.Second))},
		"polls":                     {policy: polls, err: fmt.Errorf("pending: %w", retry.ErrNotReady)},
		"polls with a hint":         {policy: polls, err: retry.WithRetryAfter(retry.ErrNotReady, time.Hour)},
		"a poll of unknown outcome": {policy: polls, err: errors.Join(retry.ErrNotReady, retry.ErrOutcomeUnknown), want: refusal},
		"a cancellation":            {err: retry.ErrOutcomeUnknown, canceled: true},
	} {
		t.Run(name, func(t *testing.T) {
			handle := func(ctx context.Context, _ int) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				_ = tt.policy.Do(ctx, func(context.Context) error {
					if tt.canceled {
						cancel()
					}
					return tt.err
				})
				return errUnavailable
			}
			assertPushback(t, handle, tt.want)

			response := httptest.NewRecorder()
			retryhttp.Pushback(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				http.Error(w, handle(req.Context(), 1).Error(), http.StatusServiceUnavailable)
			})).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
			assert.Equal(t, tt.want != nil, response.Header().Get("X-Should-Retry") == "false", "retryhttp has the same rule")
		})
	}
}

func TestPushbackGoesOnlyWithAFailureThatClientsRetry(t *testing.T) {
	for name, tt := range map[string]struct {
		then func(context.Context, int) error
		want []string
	}{
		"a fallback":                 {always(nil), nil},
		"NotFound":                   {always(status.Error(codes.NotFound, "none")), nil},
		"context.Canceled":           {always(context.Canceled), nil},
		"context.DeadlineExceeded":   {always(context.DeadlineExceeded), refusal},
		"Internal":                   {always(status.Error(codes.Internal, "oops")), refusal},
		"Aborted":                    {always(status.Error(codes.Aborted, "conflict")), refusal},
		"a mark that is not sent":    {always(retry.Permanent(errors.New("plain"))), refusal},
		"the handler's own pushback": {always(errUnavailable, "250"), []string{"250"}},
	} {
		t.Run(name, func(t *testing.T) {
			assertPushback(t, func(ctx context.Context, n int) error {
				_ = giveUp(ctx, threeAttempts(), errUnavailable)
				return tt.then(ctx, n)
			}, tt.want)
		})
	}
}

func TestHandlerThatOnlyPolledKeepsItsOwnWait(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		polls, pending := threeAttempts(), withRetryInfo(t, codes.Unavailable, 2*time.Second)
		polls.Budget = time.Minute
		server := servePushback(t, func(ctx context.Context, n int) error {
			assert.Error(t, giveUp(ctx, polls, retry.ErrNotReady))
			return atFirst(pending)(ctx, n)
		})
		p, clock := instant()
		require.NoError(t, safe(t.Context(), connect(t, server, p), &order{}))
		assert.Equal(t, []time.Duration{2 * time.Second}, clock.Waits())
	})
}

func TestHandlerMayReturnANilGiveUp(t *testing.T) {
	assertPushback(t, always((*retry.Error)(nil)), nil)
}

func TestRefusalIsPassedUpThoughNoLoopGaveUp(t *testing.T) {
	next := connect(t, serveStream(t, func(_ int, stream grpc.ServerStream) error {
		stream.SetTrailer(metadata.Pairs(pushbackKey, "-1"))
		assert.NoError(t, stream.SendMsg(&order{}))
		return errUnavailable
	}), threeAttempts())
	assertPushback(t, func(ctx context.Context, _ int) error { return watch(ctx, next, &order{}) }, refusal)
}

func TestPushbackSpeaksOfOneCallAlone(t *testing.T) {
	server := servePushback(t, func(ctx context.Context, n int) error {
		if n == 1 {
			return giveUp(ctx, threeAttempts(), errUnavailable)
		}
		return errUnavailable
	})
	client := connect(t, server, threeAttempts())
	gaveUp(t, get(t.Context(), client, &order{}), retry.ReasonRetryAfter)
	gaveUp(t, get(t.Context(), client, &order{}), retry.ReasonAttempts)
}

func TestHandlerBehindPushbackCanChooseACompressor(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		server := servePushback(t, func(ctx context.Context, _ int) error { return grpc.SetSendCompressor(ctx, gzip.Name) })
		require.NoError(t, safe(t.Context(), shoppb.NewOrdersClient(server.Dial(t)), &order{}))
	})
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s contextStream) Context() context.Context { return s.ctx }

func TestPushbackAddsAtMostThreeAllocations(t *testing.T) {
	ctx := t.Context()
	var stream grpc.ServerStream = contextStream{ctx: ctx}
	var kept any // so that what the handler gets is on the heap, as in a server
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() {
		_, _ = retrygrpc.UnaryPushback(ctx, nil, nil, func(ctx context.Context, _ any) (any, error) { kept = ctx; return nil, nil })
	}), 3.0)
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() {
		_ = retrygrpc.StreamPushback(nil, stream, nil, func(_ any, s grpc.ServerStream) error { kept = s; return nil })
	}), 3.0)
	assert.NotNil(t, kept)
}
