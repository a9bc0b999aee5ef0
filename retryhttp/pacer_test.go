package retryhttp_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// pacerOn returns a Pacer that has just turned on, with slots at 50, 98 and 144 ms.
func pacerOn(t *testing.T, clock retry.Clock) *retry.Pacer {
	p := retry.Policy{Pacer: retry.NewPacer(), Clock: clock, MaxAttempts: 1}
	for range 10 {
		_ = p.Do(t.Context(), func(context.Context) error {
			return retryhttp.CheckResponse(&http.Response{StatusCode: http.StatusTooManyRequests, Body: http.NoBody})
		})
	}
	require.Equal(t, 20.0, p.Pacer.Rate())
	return p.Pacer
}

func TestOnlyARateLimitTurnsAPacerOn(t *testing.T) {
	for name, tt := range map[string]struct {
		handler http.HandlerFunc
		on      bool
	}{
		"429":                     {reply(429), true},
		"429 with Retry-After":    {reply(429, "Retry-After", "300"), true},
		"403 with Retry-After":    {reply(403, "Retry-After", "1"), true},
		"403":                     {reply(403), false},
		"503 with Retry-After":    {reply(503, "Retry-After", "1"), false},
		"429 with 'do not retry'": {reply(429, "X-Should-Retry", "false"), false},
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			s := protocol(1).serve(t, tt.handler)
			s.transport.Policy.Pacer, s.transport.Policy.MaxAttempts = retry.NewPacer(), 1
			for range 11 {
				_, err := s.do(s.request(t, method, strings.NewReader("order")))
				require.NoError(t, err)
			}
			assert.Equal(t, tt.on, s.clock.Elapsed() > 0, "%s to a %s", name, method)
		}
	}
}

func TestPostThatOnlyWaitedForAPacerHasAKnownOutcome(t *testing.T) {
	for name, sends := range map[string]int{"before the first attempt": 0, "after a 429": 1} {
		synctest.Test(t, func(t *testing.T) {
			sent := 0
			client := &http.Client{Transport: &retryhttp.Transport{
				Policy: retry.Policy{Pacer: pacerOn(t, nil), Backoff: retry.Fixed(0)},
				Base: stub(func(req *http.Request) (*http.Response, error) {
					sent++
					return &http.Response{StatusCode: http.StatusTooManyRequests, Body: http.NoBody, Request: req}, req.Body.Close()
				}),
			}}
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Duration(10+50*sends)*time.Millisecond, cancel)
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://api.test/", strings.NewReader("order"))
			require.NoError(t, err)
			body := newOneShot("order")
			req.Body = body

			_, err = client.Do(req) //nolint:bodyclose // there is no response

			assert.ErrorIs(t, err, context.Canceled, name)
			assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown, name)
			assert.Equal(t, sends, sent, name)
			assert.EqualValues(t, 1, body.closes.Load(), name)
		})
	}
}

func TestResumedBodyTakesOneSlotForEachRequest(t *testing.T) {
	s := protocol(1).serveResuming(t, cutAfter(1000, file), cutAfter(1000, file), file)
	s.transport.Policy.Pacer, s.transport.Policy.Backoff = pacerOn(t, s.clock), retry.Fixed(0)
	assert.True(t, s.get(t) == answer{200, content})
	assert.EqualValues(t, 3, s.requests.Load())
	assert.Equal(t, 144*time.Millisecond, s.clock.Elapsed().Round(time.Millisecond))
}

func TestBreakInABodyIsNoRefusalToAPacer(t *testing.T) {
	s := protocol(1).serveResuming(t, cutAfter(1000, file))
	p := &s.transport.Policy
	p.Pacer, p.MaxAttempts, p.Classify = retry.NewPacer(), 1, func(error) retry.Class { return retry.ClassOverloaded }
	for range 40 {
		_, err := s.do(s.request(t, http.MethodGet, nil))
		require.Error(t, err)
		require.Zero(t, p.Pacer.Rate())
	}
}
