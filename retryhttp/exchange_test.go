package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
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
