package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestRetryingEndsOnAResponse(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			status            int
			classify          retry.Classifier
			requests, giveUps int
		}{
			"exhausted":          {503, nil, 3, 1},
			"permanent 5xx":      {501, nil, 1, 1},
			"a 404 is an answer": {404, nil, 1, 0},
			"unless classified":  {404, func(error) retry.Class { return retry.ClassTransient }, 3, 1},
		} {
			s := p.serve(t, reply(tt.status, "X-Trace", "abc"))
			var log strings.Builder
			var giveUps, retries int
			policy := &s.transport.Policy
			policy.Classify, policy.Logger = tt.classify, slog.New(slog.NewTextHandler(&log, nil))
			policy.OnRetry = func(context.Context, retry.Attempt, time.Duration) { retries++ }
			policy.OnGiveUp = func(_ context.Context, e *retry.Error) error {
				var status *retryhttp.StatusError
				require.ErrorAs(t, e, &status)
				assert.Equal(t, tt.status, status.StatusCode)
				giveUps++
				return nil
			}
			resp, err := s.client.Get(s.URL)
			require.NoError(t, err, name)
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, errors.Join(err, resp.Body.Close()), name)
			assert.Equal(t, answer{tt.status, http.StatusText(tt.status)}, answer{resp.StatusCode, string(body)}, name)
			assert.Equal(t, "abc", resp.Header.Get("X-Trace"), name)
			assert.Equal(t, []int{tt.requests, tt.requests - 1, tt.giveUps}, []int{int(s.requests.Load()), retries, giveUps}, name)
			assert.Equal(t, tt.giveUps, strings.Count(log.String(), "gave up"), name)
		}
	})
}

func TestFailedOnGiveUpReplacesTheResponse(t *testing.T) {
	body := newOneShot("busy")
	s := protocol(1).serve(t)
	s.transport.Base = stub(func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: 501, Body: body}, nil })
	s.transport.Policy.OnGiveUp = func(context.Context, *retry.Error) error { return errors.New("queue is full") }
	_, err := s.do(s.request(t, http.MethodGet, nil))
	require.ErrorContains(t, err, "status 501 Not Implemented; OnGiveUp failed: queue is full")
	assert.EqualValues(t, 1, body.closes.Load())
}

func TestWithPolicyGovernsOneRequest(t *testing.T) {
	s := protocol(1).serve(t, reply(503))
	ctx := retryhttp.WithPolicy(t.Context(), retry.Policy{MaxAttempts: 1})
	_, err := s.do(s.request(t, http.MethodGet, nil).WithContext(ctx))
	require.NoError(t, err)
	assert.EqualValues(t, 1, s.requests.Load())
	s.get(t)
	assert.EqualValues(t, 4, s.requests.Load())
}

func TestTimeoutsLookLikeTimeouts(t *testing.T) {
	const soon = 30 * time.Millisecond
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, limit := range map[string]func(*site, *http.Request){
			"Budget":         func(s *site, _ *http.Request) { s.transport.Policy.Budget = soon },
			"AttemptTimeout": func(s *site, _ *http.Request) { s.transport.Policy.AttemptTimeout = soon },
			"Client.Timeout": func(s *site, _ *http.Request) { s.client.Timeout = soon },
			"the Base's own": func(s *site, _ *http.Request) { s.base.ResponseHeaderTimeout = soon },
			"the context": func(_ *site, req *http.Request) {
				ctx, cancel := context.WithTimeout(req.Context(), soon)
				t.Cleanup(cancel)
				*req = *req.WithContext(ctx)
			},
		} {
			s := p.serve(t, stall(func() {}))
			// The first failure is no response, or a busy machine could end the call on it.
			var failed atomic.Bool
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				if !failed.Swap(true) {
					return nil, &retryhttp.StatusError{StatusCode: http.StatusServiceUnavailable}
				}
				return s.base.RoundTrip(req)
			})
			s.transport.Policy = retry.Policy{MaxAttempts: 3, Backoff: retry.Fixed(0)}
			req := s.request(t, http.MethodGet, nil)
			limit(s, req)
			_, err := s.do(req)
			var netErr net.Error
			require.ErrorAs(t, err, &netErr, name)
			assert.True(t, netErr.Timeout(), "%s: %v", name, err)
			assert.NotErrorIs(t, err, context.Canceled, name)
			if name != "the Base's own" || p == 1 { // HTTP/2's own error does not match it either
				assert.ErrorIs(t, err, context.DeadlineExceeded, name)
			}
		}
	})
}

func TestClientTimeoutIsNeverRetried(t *testing.T) {
	s := protocol(1).serve(t, stall(func() {}))
	s.client.Timeout = 2 * time.Millisecond
	s.transport.Policy.OnRetry = func(_ context.Context, a retry.Attempt, _ time.Duration) { t.Errorf("retried %v", a.Err) }
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		<-req.Cancel //nolint:staticcheck // a transport that hears this first
		return nil, errors.New("request canceled")
	})
	var reasons []retry.Reason
	s.transport.Policy.OnGiveUp = func(_ context.Context, e *retry.Error) error { reasons = append(reasons, e.Reason); return nil }
	for i := range 50 {
		_, err := s.do(s.request(t, http.MethodGet, nil))
		require.Error(t, err)
		require.Equal(t, retry.ReasonDeadline, reasons[i])
	}
}

func TestSecretsReachNoText(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(503, "Set-Cookie", "secret"), hangUp)
		s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
			if s.requests.Load() > 1 {
				return nil, fmt.Errorf("cannot sign %s", req.URL)
			}
			return s.base.RoundTrip(req)
		})
		var log strings.Builder
		s.transport.Policy.Logger = slog.New(slog.NewJSONHandler(&log, nil))
		target := strings.Replace(s.URL, "//", "//user:secret@", 1) + "/report?token=secret"
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
		require.NoError(t, err)
		req.Header.Set("Authorization", "secret")

		_, err = s.transport.RoundTrip(req) //nolint:bodyclose // it fails
		require.ErrorContains(t, err, "cannot sign")
		checked := retryhttp.CheckResponse(&http.Response{StatusCode: 500, Status: "500 secret", Request: req})
		assert.EqualError(t, checked, "GET "+s.URL+"/report: status 500 Internal Server Error")
		assert.Equal(t, 3, strings.Count(log.String(), "GET "+s.URL+"/report: "))
		assert.NotContains(t, log.String()+err.Error(), "secret")
	})
}

func TestCheckResponseTakesOddResponses(t *testing.T) {
	require.NoError(t, retryhttp.CheckResponse(&http.Response{StatusCode: 399}))
	require.EqualError(t, retryhttp.CheckResponse(&http.Response{StatusCode: 599}), "status 599")
	assert.ErrorContains(t, retryhttp.CheckResponse(nil), "the response is nil")
}

func TestSloppyBaseIsTolerated(t *testing.T) {
	s := protocol(1).serve(t)
	s.transport.Base = stub(func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: 503}, nil })
	assert.Equal(t, answer{503, ""}, s.get(t))
	s.transport.Base = stub(func(*http.Request) (*http.Response, error) { return nil, nil })
	_, err := s.do(s.request(t, http.MethodGet, nil))
	assert.ErrorContains(t, err, "neither a response nor an error")
}

func TestBusyClientLeaksNothing(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		var n atomic.Int32
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch n.Add(1) % 10 {
			case 0:
				hangUp(w, r)
			case 5:
				reply(503)(w, r)
			default:
				echo(w, r)
			}
		})
		s.transport.Policy = retry.Policy{MaxAttempts: 30, Backoff: retry.Fixed(time.Millisecond), Budget: time.Minute}
		before := runtime.NumGoroutine()
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				for range 5 {
					got, err := s.do(s.request(t, http.MethodPut, strings.NewReader(fmt.Sprint(i))))
					assert.NoError(t, err)
					assert.Equal(t, answer{200, fmt.Sprint(i)}, got)
				}
			})
		}
		wg.Wait()
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			s.client.CloseIdleConnections()
			assert.Equal(c, s.opened.Load(), s.closed.Load())
			assert.LessOrEqual(c, runtime.NumGoroutine(), before+1) // one runs this check
		}, 20*time.Second, 10*time.Millisecond)
	})
}

func TestFirstTryGetAllocatesLittle(t *testing.T) {
	base := stub(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
	})
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1/", nil)
	require.NoError(t, err)
	allocations := func(transport http.RoundTripper) float64 {
		client := &http.Client{Transport: transport}
		return testing.AllocsPerRun(100, func() {
			resp, _ := client.Do(req)
			resp.Body.Close()
		})
	}
	assert.LessOrEqual(t, allocations(&retryhttp.Transport{Base: base}), allocations(base)+2)
}

func TestPolicyForOneRequestDoesNotReachRequestsMadeOnItsBehalf(t *testing.T) {
	s, park := protocol(1).serve(t, reply(http.StatusServiceUnavailable)), protocol(1).serve(t, reply(http.StatusServiceUnavailable))
	giveUps := 0
	ctx := retryhttp.WithPolicy(t.Context(), retry.Policy{MaxAttempts: 1, OnGiveUp: func(ctx context.Context, _ *retry.Error) (err error) {
		if giveUps++; giveUps == 1 {
			_, err = park.do(park.request(t, http.MethodPut, nil).WithContext(ctx))
		}
		return err
	}})

	_, err := s.do(s.request(t, http.MethodGet, nil).WithContext(ctx))
	require.NoError(t, err)
	assert.Equal(t, 1, giveUps)
	assert.EqualValues(t, 3, park.requests.Load(), "under its own policy")
}

func TestClassifierIsAskedOnceForEachResponse(t *testing.T) {
	s := protocol(1).serve(t, reply(http.StatusUnauthorized), reply(http.StatusOK))
	asked := 0
	s.transport.Policy.Classify = func(error) retry.Class { asked++; return retry.ClassTransient }

	assert.Equal(t, http.StatusOK, s.get(t).status)
	assert.Equal(t, 1, asked)
}

func TestQueryThatBaseWentOnToStaysOutOfTheText(t *testing.T) {
	s := protocol(1).serve(t, reply(http.StatusFound, "Location", "https://"+refusing(t)+"/file?signature=SECRET"))
	s.transport.Base = stub(s.Client().Do)

	_, err := s.do(s.request(t, http.MethodGet, nil))
	require.ErrorContains(t, err, "/file")
	assert.NotContains(t, err.Error(), "SECRET")
}

func TestRetryThatWaitsInVainForATokenReturnsTheError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bodies []*oneShot
		client := &http.Client{Transport: &retryhttp.Transport{
			Policy: retry.Policy{Throttle: retry.NewThrottle(1, 0), ThrottleWait: 500 * time.Millisecond},
			Base: stub(func(*http.Request) (*http.Response, error) {
				bodies = append(bodies, newOneShot("busy"))
				return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: bodies[len(bodies)-1]}, nil
			}),
		}}
		_, err := client.Get("http://service.test") //nolint:bodyclose // it fails
		var e *retry.Error
		require.ErrorAs(t, err, &e)
		assert.Equal(t, retry.ReasonThrottled, e.Reason)
		require.ErrorContains(t, err, "status 503")
		require.Len(t, bodies, 2)
		assert.Equal(t, []int32{1, 1}, []int32{bodies[0].closes.Load(), bodies[1].closes.Load()})
	})
}

func TestRetryThatWaitsForATokenHoldsNoConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s, throttle := p.serve(t, reply(503), reply(503), reply(200)), retry.NewThrottle(1, 1)
		s.base.MaxConnsPerHost = 1
		s.transport.Policy = retry.Policy{Backoff: retry.Fixed(0), Throttle: throttle, ThrottleWait: time.Hour}
		var other sync.WaitGroup
		defer other.Wait()
		s.transport.Policy.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
			if failed.Number == 2 { // the Throttle is empty, and this success earns a token
				other.Go(func() { assert.Equal(t, 200, s.get(t).status) })
			}
		}
		assert.Equal(t, answer{200, "OK"}, s.get(t))
	})
}
