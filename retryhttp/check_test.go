package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

var errThrottled = errors.New("throttled")

// rejectThrottled reads and closes the body, and fails with err if that says "throttled".
func rejectThrottled(resp *http.Response, err error) error {
	defer resp.Body.Close()
	body, readErr := io.ReadAll(resp.Body)
	if strings.Contains(string(body), "throttled") {
		return err
	}
	return readErr
}

func TestCheckDecidesWhatIsRepeated(t *testing.T) {
	const throttled = `{"error":"throttled"}`
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			method string
			first  http.HandlerFunc
			err    error
			want   answer
			waited time.Duration
			gaveUp error
		}{
			"a 200":                  {"GET", replyWith(200, throttled), errThrottled, answer{200, "OK"}, time.Second, nil},
			"a 400":                  {"GET", replyWith(400, throttled), errThrottled, answer{200, "OK"}, time.Second, nil},
			"nil leaves a 503":       {"GET", reply(503), errThrottled, answer{200, "OK"}, time.Second, nil},
			"nil leaves a 404":       {"GET", reply(404), errThrottled, answer{404, "Not Found"}, 0, nil},
			"permanent is an answer": {"POST", replyWith(503, throttled), retry.Permanent(errThrottled), answer{503, throttled}, 0, nil},
			"a broken body":          {"GET", cutAfter(1, reply(200)), nil, answer{200, "OK"}, time.Second, nil},

			"the response's hint": {"GET", replyWith(200, throttled, "Retry-After", "7"), errThrottled, answer{200, "OK"}, 7 * time.Second, nil},
			"its own hint": {"GET", replyWith(200, throttled, "Retry-After", "7"), retry.WithRetryAfter(errThrottled, 3*time.Second),
				answer{200, "OK"}, 3 * time.Second, nil},

			"a POST may have acted": {"POST", replyWith(200, throttled), errThrottled, answer{200, throttled}, 0, retry.ErrOutcomeUnknown},
			"also under a 400":      {"POST", replyWith(400, throttled), errThrottled, answer{400, throttled}, 0, retry.ErrOutcomeUnknown},
			"but not under a 429":   {"POST", replyWith(429, throttled), errThrottled, answer{200, "OK"}, time.Second, nil},
			"or if Check vouches":   {"POST", replyWith(503, throttled), retryhttp.NotSent(errThrottled), answer{200, "OK"}, time.Second, nil},
			"Check's own doubt":     {"PUT", replyWith(200, throttled), retry.ErrOutcomeUnknown, answer{200, throttled}, 0, retry.ErrOutcomeUnknown},
		} {
			s := p.serve(t, tt.first, reply(200))
			giveUps, checks := s.giveUps(), int32(0)
			s.transport.Check = func(resp *http.Response) error { checks++; return rejectThrottled(resp, tt.err) }
			got, err := s.do(s.request(t, tt.method, nil))
			require.NoError(t, err, name)
			assert.Equal(t, tt.want, got, name)
			assert.Equal(t, tt.waited, s.clock.Elapsed(), name)
			assert.Equal(t, s.requests.Load(), checks, name)
			if tt.gaveUp == nil {
				assert.Empty(t, *giveUps, name)
			} else if assert.Len(t, *giveUps, 1, name) {
				assert.ErrorIs(t, (*giveUps)[0], tt.gaveUp, name)
			}
			s.assertNothingLeft(t)
		}
	})
}

func TestCheckPollsA202(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, append(slices.Repeat(handlers{reply(202)}, 9), reply(200))...)
		throttle := retry.NewThrottle(1, 0)
		s.transport.Policy.Throttle = throttle
		s.transport.Check = func(resp *http.Response) error {
			if resp.StatusCode == http.StatusAccepted {
				return fmt.Errorf("still running: %w", retry.ErrNotReady)
			}
			return nil
		}
		assert.Equal(t, answer{200, "OK"}, s.get(t))
		assert.EqualValues(t, 1, throttle.Tokens())
	})
}

func TestCallerGetsTheWholeBodyWhateverCheckDid(t *testing.T) {
	const limit = 1 << 20
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, size := range []int{0, 10, limit, limit + 1, 3 * limit} {
			body := strings.Repeat("0123456789", size/10+1)[:size]
			for name, check := range map[string]func(*http.Response) error{
				"nothing":     func(*http.Response) error { return nil },
				"reads a bit": func(resp *http.Response) error { _, _ = resp.Body.Read(make([]byte, 3)); return resp.Body.Close() },
				"replaces it": func(resp *http.Response) error { resp.Body = http.NoBody; return nil },
				"reads it all": func(resp *http.Response) error {
					seen, err := io.ReadAll(resp.Body)
					assert.Len(t, seen, min(size, limit))
					assert.Equal(t, size > limit, err != nil, err)
					return err
				},
			} {
				s := p.serve(t, replyWith(200, body))
				s.transport.Check, s.transport.Policy.Budget = check, time.Hour
				assert.True(t, s.get(t) == answer{200, body}, "%s, %d bytes", name, size)
				assert.EqualValues(t, 1, s.requests.Load())
			}
		}
	})
}

func TestLimitsRunUntilCheckReturns(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for method, want := range map[string]error{"GET": nil, "POST": retry.ErrOutcomeUnknown} {
			s := p.serve(t, stallAfter(1, reply(200)), reply(200))
			s.transport.Policy.AttemptTimeout = time.Hour
			s.transport.Check = func(resp *http.Response) error {
				if s.requests.Load() == 1 {
					s.clock.After(time.Hour)
				}
				return rejectThrottled(resp, nil)
			}
			_, err := s.do(s.request(t, method, nil))
			require.ErrorIs(t, err, want, method)
			require.NotErrorIs(t, err, context.Canceled)
			s.assertNothingLeft(t)
		}
	})
}

func TestCancellationDuringCheckIsNoAnswer(t *testing.T) {
	s := protocol(1).serve(t, stallAfter(1, reply(200)))
	ctx, cancel := context.WithCancel(t.Context())
	s.transport.Check = func(resp *http.Response) error { cancel(); return rejectThrottled(resp, nil) }
	_, err := s.client.Do(s.request(t, http.MethodGet, nil).WithContext(ctx)) //nolint:bodyclose // it fails
	require.ErrorIs(t, err, context.Canceled)
}

func TestPanicInCheckClosesTheResponse(t *testing.T) {
	s := protocol(1).serve(t, stallAfter(1, reply(200)))
	s.transport.Check = func(*http.Response) error { panic("bug") }
	assert.PanicsWithValue(t, "bug", func() { s.get(t) })
	s.assertNothingLeft(t)
}

func TestResponseThatCheckRejectedDoesNotPassForASuccess(t *testing.T) {
	for name, tt := range map[string]struct {
		method string
		reply  http.HandlerFunc
		err    error
		status int // 0 for an error
	}{
		"a GET":                      {"GET", reply(200), errThrottled, 0},
		"told not to retry":          {"GET", reply(200, "X-Should-Retry", "false"), errThrottled, 0},
		"a poll":                     {"GET", reply(202), retry.ErrNotReady, 0},
		"a POST that did nothing":    {"POST", reply(200), retryhttp.NotSent(errThrottled), 0},
		"a POST's only response":     {"POST", reply(202), retry.ErrNotReady, 202},
		"a final response":           {"GET", reply(200), retry.Permanent(errThrottled), 200},
		"a status that shows itself": {"GET", reply(400), errThrottled, 400},
	} {
		s := protocol(1).serve(t, tt.reply)
		s.transport.Policy.Budget = time.Minute
		s.transport.Check = func(*http.Response) error { return tt.err }
		got, err := s.do(s.request(t, tt.method, nil))
		if assert.Equal(t, tt.status, got.status, name); tt.status == 0 {
			assert.ErrorIs(t, err, tt.err, name)
		}
		s.assertNothingLeft(t)
	}
}
