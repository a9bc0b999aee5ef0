package retrygrpc_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// work is what a service does for one request.
type work = func(context.Context) error

// link starts a server that does w, and returns a call of it under p.
type link func(t *testing.T, p retry.Policy, pushback bool, w work) work

func overGRPC(call method) link {
	return func(t *testing.T, p retry.Policy, pushback bool, w work) work {
		handler := func(ctx context.Context, _ int) error { return w(ctx) }
		start := servePushback
		if !pushback {
			start = func(t *testing.T, h func(context.Context, int) error) *shoptest.Server { return serve(t, h) }
		}
		client := connect(t, start(t, handler), p)
		return func(ctx context.Context) error { return call(ctx, client, &order{}) }
	}
}

func overHTTP(t *testing.T, p retry.Policy, pushback bool, w work) work {
	var handler http.Handler = http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		if w(req.Context()) != nil {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	if pushback {
		handler = retryhttp.Pushback(handler)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client := &http.Client{Transport: &retryhttp.Transport{Base: server.Client().Transport, Policy: p}}
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.CheckResponse(resp)
	}
}

// chain is a front, two services and a last one, with a retry loop on each link.
type chain [3]link

func eachChain(t *testing.T, test func(*testing.T, chain)) {
	links := map[string]link{"unary": overGRPC(get), "stream": overGRPC(watch), "http": overHTTP}
	for _, name := range []string{
		"unary-unary-unary", "stream-stream-stream", "http-unary-http", "unary-http-stream", "http-stream-unary",
	} {
		var c chain
		for i, kind := range strings.Split(name, "-") {
			c[i] = links[kind]
		}
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func fiveAttempts() retry.Policy { return retry.Policy{MaxAttempts: 5, Clock: retrytest.NewClock()} }

// start returns the front's call. Each service before the last has 5 attempts.
func (c chain) start(t *testing.T, front retry.Policy, pushback bool, last work) work {
	return c[0](t, front, pushback, c[1](t, fiveAttempts(), pushback, c[2](t, fiveAttempts(), pushback, last)))
}

// outage is a service whose first requests fail.
type outage struct {
	failures int64
	requests atomic.Int64
}

const forever = 1 << 30

func (o *outage) serve(context.Context) error {
	if o.requests.Add(1) <= o.failures {
		return errUnavailable
	}
	return nil
}

func TestServiceThatIsDownGetsFiveRequestsNot125(t *testing.T) {
	eachChain(t, func(t *testing.T, c chain) {
		for pushback, want := range map[bool]int64{true: 5, false: 125} {
			last := &outage{failures: forever}
			require.Error(t, c.start(t, fiveAttempts(), pushback, last.serve)(t.Context()))
			assert.Equal(t, want, last.requests.Load())
		}
	})
}

func TestChainRidesOutABlip(t *testing.T) {
	eachChain(t, func(t *testing.T, c chain) {
		last := &outage{failures: 4}
		require.NoError(t, c.start(t, retry.Policy{MaxAttempts: 1}, true, last.serve)(t.Context()))
		assert.EqualValues(t, 5, last.requests.Load())
	})
}

func TestUnattendedFrontComesBackLater(t *testing.T) {
	eachChain(t, func(t *testing.T, c chain) {
		clock, last, front := retrytest.NewClock(), &outage{failures: 5}, retry.Unattended()
		front.Clock = clock
		require.NoError(t, c.start(t, front, true, last.serve)(t.Context()))
		assert.EqualValues(t, 6, last.requests.Load())
		require.Len(t, clock.Waits(), 1)
		assert.GreaterOrEqual(t, clock.Waits()[0], 5*time.Minute)
	})
}

func TestCacheMissInTheMiddleSendsNoSignal(t *testing.T) {
	eachChain(t, func(t *testing.T, c chain) {
		cache := connect(t, serve(t, always(status.Error(codes.NotFound, "miss"))), fiveAttempts())
		own := &outage{failures: 1}
		middle := func(ctx context.Context) error {
			assert.Error(t, get(ctx, cache, &order{}))
			assert.Error(t, giveUp(ctx, fiveAttempts(), retry.Permanent(errors.New("miss"))))
			return own.serve(ctx)
		}
		require.NoError(t, c[0](t, retry.Policy{MaxAttempts: 1}, true, c[1](t, fiveAttempts(), true, middle))(t.Context()))
		assert.EqualValues(t, 2, own.requests.Load())
	})
}

func TestThrottleWaitLosesNoCallToABlip(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		const callers = 30
		throttle := retry.NewThrottle(2, 0.1)
		var down atomic.Bool
		down.Store(true)
		server := servePushback(t, func(context.Context, int) error {
			if down.Load() {
				return errUnavailable
			}
			return nil
		})
		client := connect(t, server, retry.Policy{
			MaxAttempts: retry.Unlimited, Backoff: retry.Fixed(time.Millisecond), Throttle: throttle, ThrottleWait: time.Minute,
		})

		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() { assert.NoError(t, safe(t.Context(), client, &order{})) })
		}
		assert.Eventually(t, func() bool { return throttle.Waiting() == callers }, time.Minute, time.Millisecond)
		down.Store(false)
		assert.NoError(t, safe(t.Context(), client, &order{}), "a first attempt is not held back")
		wg.Wait()
		assert.Zero(t, throttle.Waiting())
	})
}

func TestRetryThatWaitedInVainForATokenSendsPushback(t *testing.T) {
	last := &outage{failures: forever}
	p := retry.Policy{Backoff: retry.Fixed(time.Millisecond), Throttle: retry.NewThrottle(1, 0), ThrottleWait: time.Millisecond}
	next := overGRPC(get)(t, p, true, last.serve)
	var middleErr atomic.Value
	middle := func(ctx context.Context) error {
		err := next(ctx)
		middleErr.Store(err)
		return err
	}

	err := overGRPC(get)(t, fiveAttempts(), true, middle)(t.Context())

	assert.Equal(t, 1, gaveUp(t, err, retry.ReasonRetryAfter).Attempts)
	assertStatus(t, errUnavailable, err)
	gaveUp(t, middleErr.Load().(error), retry.ReasonThrottled)
}
