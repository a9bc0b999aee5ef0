package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
	"github.com/retry/retry/retryhttp"
)

type handlers = []http.HandlerFunc

func TestRetryThatMeetsItsOwnFirstTry(t *testing.T) {
	const unknown = 0
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			method, header string
			handlers       handlers
			status         int
		}{
			"in progress":             {"POST", "Idempotency-Key", handlers{hangUp, reply(409), reply(409), reply(201)}, 201},
			"in progress after a 504": {"POST", "Idempotency-Key", handlers{reply(504), reply(409), reply(201)}, 201},
			"a conflict at once":      {"POST", "Idempotency-Key", handlers{reply(409)}, 409},
			"a conflict after a 429":  {"POST", "Idempotency-Key", handlers{reply(429), reply(409)}, 409},
			"a conflict with no key":  {"PUT", "If-Match", handlers{hangUp, reply(409)}, 409},
			"409 to a create":         {"PUT", "If-None-Match", handlers{hangUp, reply(409)}, unknown},
			"409 to a vendor's test":  {"PUT", "X-Oss-Forbid-Overwrite", handlers{reply(500), reply(409)}, unknown},
			"409 to a first create":   {"PUT", "If-None-Match", handlers{reply(429), reply(409)}, 409},
			"in progress after a 408": {"POST", "Idempotency-Key", handlers{reply(408), reply(409), reply(201)}, 201},
			"412 after a 408":         {"PUT", "If-Match", handlers{reply(408), reply(412)}, unknown},
			"412 after a hang-up":     {"PUT", "If-Match", handlers{hangUp, reply(412)}, unknown},
			"412 after a 502 and 429": {"DELETE", "If-Unmodified-Since", handlers{reply(502), reply(429), reply(412)}, unknown},
			"412 to a create":         {"PUT", "If-None-Match", handlers{hangUp, reply(412)}, unknown},
			"412 to a vendor's test":  {"PUT", "X-Goog-If-Generation-Match", handlers{hangUp, reply(412)}, unknown},
			"412 at once":             {"PUT", "If-Match", handlers{reply(412)}, 412},
			"412 after a 429":         {"PUT", "If-Match", handlers{reply(429), reply(412)}, 412},
			"412 to a read":           {"GET", "If-Match", handlers{hangUp, reply(412)}, 412},
		} {
			// On a pooled connection, it may be net/http that sends the request again.
			for _, warmUp := range []handlers{nil, {reply(200)}} {
				s := p.serve(t, append(warmUp, tt.handlers...)...)
				s.transport.Policy.MaxAttempts = 5
				for range warmUp {
					s.get(t)
				}
				req := s.request(t, tt.method, strings.NewReader("order"))
				req.Header.Set(tt.header, `"v1"`)
				got, err := s.do(req)
				assert.Equal(t, tt.status, got.status, name)
				assert.Equal(t, tt.status == unknown, errors.Is(err, retry.ErrOutcomeUnknown), "%s: %v", name, err)
				assert.Len(t, tt.handlers, int(s.requests.Load())-len(warmUp), name)
			}
		}
	})
}

func TestFailedDialLeavesNoDoubtAboutA412(t *testing.T) {
	s := protocol(1).serve(t, reply(412))
	s.divert(1, refusing(t))
	req := s.request(t, http.MethodPut, nil)
	req.Header.Set("If-Match", `"v1"`)
	got, err := s.do(req)
	require.NoError(t, err)
	assert.Equal(t, 412, got.status)
}

func TestHeadersSayWhetherAndWhenToComeBack(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			method string
			first  http.HandlerFunc
			status int
			waited time.Duration
		}{
			"403 with Retry-After": {"POST", reply(403, "Retry-After", "20"), 200, 20 * time.Second},
			"413 with Retry-After": {"POST", reply(413, "Retry-After", "20"), 200, 20 * time.Second},
			"403 with no quota":    {"GET", reply(403, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "9"), 200, 9 * time.Second},
			"403 with quota left":  {"GET", reply(403, "X-RateLimit-Remaining", "7", "X-RateLimit-Reset", "9"), 403, 0},
			"a bare 403":           {"GET", reply(403), 403, 0},
			"milliseconds":         {"GET", reply(429, "Retry-After-Ms", "2500", "Retry-After", "3"), 200, 2500 * time.Millisecond},
			"should retry a 409":   {"POST", reply(409, "X-Should-Retry", "true"), 200, time.Second},
			"but not a POST's 500": {"POST", reply(500, "Stripe-Should-Retry", "true"), 500, 0},
			"should not retry":     {"GET", reply(503, "X-Should-Retry", "false"), 503, 0},
			"511":                  {"GET", reply(511), 511, 0},
		} {
			s := p.serve(t, tt.first, reply(200))
			got, err := s.do(s.request(t, tt.method, nil))
			require.NoError(t, err, name)
			assert.Equal(t, tt.status, got.status, name)
			assert.Equal(t, tt.waited, s.clock.Elapsed(), name)
		}
	})
}

func TestSeamsReachTheTransport(t *testing.T) {
	isStatus := func(code int) func(error) bool {
		return func(err error) bool {
			var status *retryhttp.StatusError
			return errors.As(err, &status) && status.StatusCode == code
		}
	}
	translate := func(to func(error) error) func(*retry.Policy) {
		return func(p *retry.Policy) { p.Translate = to }
	}
	for name, tt := range map[string]struct {
		set      func(*retry.Policy)
		status   int
		requests int32
		reasons  []retry.Reason
	}{
		"If retries a 404":    {func(p *retry.Policy) { p.Classify = retry.If(isStatus(404)) }, 404, 3, []retry.Reason{retry.ReasonAttempts}},
		"If refuses a 503":    {func(p *retry.Policy) { p.Classify = retry.If(isStatus(404)) }, 503, 1, []retry.Reason{retry.ReasonPermanent}},
		"Translate to Stop":   {translate(retry.Stop), 503, 1, []retry.Reason{retry.ReasonPermanent}},
		"Translate to a hint": {translate(func(err error) error { return retry.WithRetryAfter(err, time.Hour) }), 429, 1, []retry.Reason{retry.ReasonRetryAfter}},
		"Translate to a poll": {translate(func(err error) error { return fmt.Errorf("%w: %w", err, retry.ErrNotReady) }), 404, 7, nil},
	} {
		failure := reply(tt.status)
		s := protocol(1).serve(t, failure, failure, failure, failure, failure, failure, reply(200))
		tt.set(&s.transport.Policy)
		var reasons []retry.Reason
		ctx := retry.WithGiveUpHook(t.Context(), func(e *retry.Error) { reasons = append(reasons, e.Reason) })
		_, err := s.do(s.request(t, http.MethodGet, nil).WithContext(ctx))
		require.NoError(t, err, name)
		assert.Equal(t, tt.requests, s.requests.Load(), name)
		assert.Equal(t, tt.reasons, reasons, name)
	}
}

func TestStopFromBaseEndsOnlyTheTransportsLoop(t *testing.T) {
	s := protocol(1).serve(t)
	s.transport.Base = stub(func(*http.Request) (*http.Response, error) {
		s.requests.Add(1)
		return nil, retry.Stop(context.DeadlineExceeded)
	})
	require.Error(t, s.insideDo(t, func() *http.Request { return s.request(t, http.MethodGet, nil) }))
	assert.EqualValues(t, 2, s.requests.Load(), "one for each attempt of the enclosing loop")
}

func TestConflictWithRetryAfterRepeatsOnlyASafeRequest(t *testing.T) {
	for name, set := range map[string]func(*retryhttp.Transport){
		"the transport":          func(*retryhttp.Transport) {},
		"an enclosing loop":      func(tr *retryhttp.Transport) { tr.Policy.MaxAttempts = 1 },
		"CheckResponse as Check": func(tr *retryhttp.Transport) { tr.Check = retryhttp.CheckResponse },
		"a Check of its own": func(tr *retryhttp.Transport) {
			tr.Check = func(resp *http.Response) error {
				if resp.StatusCode == http.StatusOK {
					return nil
				}
				return &retryhttp.StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
			}
		},
	} {
		for method, requests := range map[string]int32{"GET": 2, "PUT": 2, "POST": 1} {
			s := protocol(1).serve(t, reply(409, "Retry-After", "3"), reply(200))
			set(s.transport)
			err := s.insideDo(t, func() *http.Request { return s.request(t, method, nil) })
			assert.Equal(t, requests, s.requests.Load(), "%s, %s", name, method)
			assert.Equal(t, requests == 1, retry.Classify(err) == retry.ClassPermanent, "%s, %s", name, method)
			assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown, name)
		}
	}
}

func TestClassifierStillRepeatsAPostAfterAConflict(t *testing.T) {
	s := protocol(1).serve(t, reply(409, "Retry-After", "3"), reply(200))
	s.transport.Policy.Classify = func(error) retry.Class { return retry.ClassTransient }
	require.NoError(t, s.postInsideDo(t))
	assert.Equal(t, 3*time.Second, s.clock.Elapsed())
}

func TestFinalResponseIsReturnedThoughTheContextEnded(t *testing.T) {
	const failed = 0
	for _, tt := range []struct {
		method              string
		status              int
		cancelled, timedOut int // the status that the caller gets
	}{
		{"POST", 201, 201, 201}, {"POST", 404, 404, 404}, {"POST", 502, 502, 502}, {"POST", 429, failed, failed},
		{"GET", 200, 200, failed}, {"GET", 404, 404, failed}, {"GET", 501, 501, failed}, {"GET", 503, failed, failed},
	} {
		for name, variant := range map[string]struct {
			set    func(*retryhttp.Transport)
			cancel bool
		}{
			"cancelled":                 {func(*retryhttp.Transport) {}, true},
			"cancelled, under a Budget": {func(tr *retryhttp.Transport) { tr.Policy.Budget = time.Hour }, true},
			"cancelled, hedged":         {func(tr *retryhttp.Transport) { tr.Hedger = new(retryhedge.Hedger) }, true},
			"cancelled, with a Check":   {func(tr *retryhttp.Transport) { tr.Check = retryhttp.CheckResponse }, true},
			"Budget":                    {func(tr *retryhttp.Transport) { tr.Policy.Budget = time.Hour }, false},
			"AttemptTimeout":            {func(tr *retryhttp.Transport) { tr.Policy.AttemptTimeout = time.Hour }, false},
		} {
			t.Run(fmt.Sprint(tt.method, tt.status, "/", name), func(t *testing.T) {
				s := protocol(1).serve(t, reply(tt.status))
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				want, wantErr, end := tt.timedOut, context.DeadlineExceeded, func() { s.clock.After(time.Hour) }
				if variant.cancel {
					want, wantErr, end = tt.cancelled, context.Canceled, cancel
				}
				variant.set(s.transport)
				s.transport.Policy.MaxAttempts = 1
				s.transport.Base = stub(func(req *http.Request) (*http.Response, error) { defer end(); return s.base.RoundTrip(req) })

				resp, err := s.client.Do(s.request(t, tt.method, nil).WithContext(ctx))
				if want == failed {
					require.ErrorIs(t, err, wantErr)
					require.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
				} else {
					require.NoError(t, err)
					assert.Equal(t, want, resp.StatusCode)
					resp.Body.Close()
				}
				s.assertNothingLeft(t)
			})
		}
	}
}

func TestShutdownEndsOnTheLastResponseOrItsStatus(t *testing.T) {
	before, during := make(chan struct{}), make(chan struct{})
	s := protocol(1).serve(t, gate(before).openedBy(reply(503)), reply(503))
	giveUps := s.giveUps()
	s.transport.Policy.Shutdown = before
	assert.Equal(t, answer{503, "Service Unavailable"}, s.get(t))

	s.transport.Policy.Shutdown = during
	s.transport.Policy.OnRetry = func(context.Context, retry.Attempt, time.Duration) { close(during) }
	_, err := s.do(s.request(t, http.MethodGet, nil))
	var status *retryhttp.StatusError
	require.ErrorAs(t, err, &status)
	assert.Equal(t, 503, status.StatusCode)
	require.NotErrorIs(t, err, context.Canceled)

	require.Len(t, *giveUps, 2)
	assert.Equal(t, []retry.Reason{retry.ReasonShutdown, retry.ReasonShutdown}, []retry.Reason{(*giveUps)[0].Reason, (*giveUps)[1].Reason})
	assert.EqualValues(t, 2, s.requests.Load())
}

func TestInnerLoopThatWasPutOffStopsOnlyAnImpatientTransport(t *testing.T) {
	for inner, outer := range map[retry.Reason]retry.Reason{retry.ReasonThrottled: retry.ReasonPermanent, retry.ReasonShutdown: retry.ReasonShutdown} {
		for _, from := range []string{"Base", "Check"} {
			for _, patient := range []bool{false, true} {
				t.Run(fmt.Sprint(inner, " from ", from, ", patient=", patient), func(t *testing.T) {
					s := protocol(1).serve(t, reply(200))
					var calls int
					failOnce := func(*http.Response) error {
						if calls++; calls == 1 {
							return putOff(inner)
						}
						return nil
					}
					if from == "Check" {
						s.transport.Check = failOnce
					} else {
						s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
							if err := failOnce(nil); err != nil {
								return nil, err
							}
							return s.base.RoundTrip(req)
						})
					}
					s.transport.Policy.Backoff = retry.Fixed(0)
					if patient {
						s.transport.Policy.MaxRetryAfter = time.Hour
					}
					giveUps := s.giveUps()

					_, err := s.do(s.request(t, http.MethodGet, nil))
					assert.Equal(t, !patient && from == "Base", err != nil)
					if patient {
						assert.Equal(t, []time.Duration{time.Second}, s.clock.Waits())
						assert.Empty(t, *giveUps)
						return
					}
					require.Len(t, *giveUps, 1)
					assert.Equal(t, outer, (*giveUps)[0].Reason)
					_, err = retry.Policy{}.Next(retry.Attempt{Number: 1, Err: (*giveUps)[0]})
					assert.NoError(t, err, "a queue keeps the job")
				})
			}
		}
	}
}

func TestPostIsNotRepeatedForACheckThatWasPutOff(t *testing.T) {
	s := protocol(1).serve(t, reply(201))
	s.transport.Policy.MaxRetryAfter = time.Hour
	s.transport.Check = func(*http.Response) error { return putOff(retry.ReasonThrottled) }
	require.NoError(t, s.postInsideDo(t))
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestNilErrorPointerIsAFailure(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		s := protocol(1).serve(t, reply(200))
		giveUps := s.giveUps()
		s.transport.Check = func(*http.Response) error { return (*retry.Error)(nil) }
		_, err := s.do(s.request(t, method, nil))
		require.ErrorContains(t, err, "Check returned a nil *retry.Error")
		assert.Equal(t, method == http.MethodPost, errors.Is(err, retry.ErrOutcomeUnknown))
		assert.EqualValues(t, 1, s.requests.Load())
		assert.Len(t, *giveUps, 1)

		s.transport.Base = stub(func(*http.Request) (*http.Response, error) { return nil, (*retry.Error)(nil) })
		_, err = s.do(s.request(t, method, nil))
		require.ErrorContains(t, err, "gave up")
	}
}

func TestStallInCheckIsNotHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := 0
		s := site{Server: &httptest.Server{URL: "http://service.test"}, client: &http.Client{Transport: &retryhttp.Transport{
			Policy:       retry.Policy{MaxAttempts: 3, ResetAfter: time.Second},
			StallTimeout: time.Minute,
			Check:        func(resp *http.Response) error { return rejectThrottled(resp, nil) },
			Base: stub(func(*http.Request) (*http.Response, error) {
				requests++
				require.Less(t, requests, 10)
				silent, _ := io.Pipe()
				return &http.Response{StatusCode: http.StatusOK, Body: silent}, nil
			}),
		}}}
		_, err := s.do(s.request(t, http.MethodGet, nil))
		require.ErrorContains(t, err, "stalled")
		assert.Equal(t, 3, requests)
	})
}
