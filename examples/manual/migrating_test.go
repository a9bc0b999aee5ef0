package manual_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	avast "github.com/avast/retry-go/v5"
	"github.com/cenkalti/backoff/v7"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// These tests run the other libraries beside this one, so that what the page
// says about them stays true when their versions change.

func migratingCenkaltiBefore(ctx context.Context, fetch func(context.Context) (string, error)) (string, error) {
	body, err := backoff.Retry(ctx, func() (string, error) { return fetch(ctx) },
		backoff.WithMaxTries(6), backoff.WithMaxElapsedTime(time.Minute))
	return body, err
}

func migratingCenkaltiAfter(ctx context.Context, fetch func(context.Context) (string, error)) (string, error) {
	body, err := retry.DoValue(ctx, retry.Policy{
		MaxAttempts: 6,
		Backoff:     retry.Exponential{Base: 500 * time.Millisecond, Factor: 1.5},
		MaxDelay:    time.Minute,
		Budget:      time.Minute,
	}, fetch)
	return body, err
}

func migratingAvastBefore(ctx context.Context, send func(context.Context) error) error {
	err := avast.New(
		avast.Context(ctx),
		avast.Attempts(4),
		avast.Delay(200*time.Millisecond),
		avast.MaxDelay(5*time.Second),
	).Do(func() error { return send(ctx) })
	return err
}

func migratingAvastAfter(ctx context.Context, send func(context.Context) error) error {
	err := retry.Policy{
		MaxAttempts: 4,
		Backoff:     retry.Exponential{Base: 200 * time.Millisecond},
		MaxDelay:    5 * time.Second,
	}.Do(ctx, send)
	return err
}

func migratingHTTPBefore(base http.RoundTripper) *http.Client {
	rc := retryablehttp.NewClient()
	rc.RetryMax = 3
	rc.RetryWaitMin = 500 * time.Millisecond
	rc.RetryWaitMax = 10 * time.Second
	client := rc.StandardClient()

	rc.Logger, rc.HTTPClient.Transport = nil, base
	return client
}

func migratingHTTPAfter(base http.RoundTripper) *http.Client {
	client := retryhttp.NewClient(retry.Policy{
		MaxAttempts: 4,
		Backoff:     retry.Exponential{Base: 500 * time.Millisecond},
		MaxDelay:    10 * time.Second,
	})

	client.Transport.(*retryhttp.Transport).Base = base
	return client
}

func TestMigratingCountsOfAttempts(t *testing.T) {
	for name, tt := range map[string]struct {
		err                                       error
		cancelled                                 bool
		cenkalti, exCenkalti, avastCalls, exAvast int
	}{
		"plain failure":            {io.EOF, false, 6, 6, 4, 4},
		"known to be permanent":    {fs.ErrNotExist, false, 6, 1, 4, 1},
		"cenkalti's mark":          {backoff.Permanent(io.EOF), false, 1, 6, 4, 4},
		"avast's mark":             {avast.Unrecoverable(io.EOF), false, 6, 6, 1, 4},
		"context ended beforehand": {io.EOF, true, 1, 0, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if tt.cancelled {
					cancel()
				}
				var calls [4]int
				_, err := migratingCenkaltiBefore(ctx, func(context.Context) (string, error) { calls[0]++; return "", tt.err })
				require.Error(t, err)
				_, err = migratingCenkaltiAfter(ctx, func(context.Context) (string, error) { calls[1]++; return "", tt.err })
				require.Error(t, err)
				require.Error(t, migratingAvastBefore(ctx, func(context.Context) error { calls[2]++; return tt.err }))
				require.Error(t, migratingAvastAfter(ctx, func(context.Context) error { calls[3]++; return tt.err }))
				assert.Equal(t, [4]int{tt.cenkalti, tt.exCenkalti, tt.avastCalls, tt.exAvast}, calls)
			})
		})
	}
}

func TestMigratingCenkaltiLetsAnAttemptOverrunAndKeepsItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(ctx context.Context) (string, error) {
			select {
			case <-ctx.Done():
			case <-time.After(time.Hour):
			}
			return "part", io.EOF
		}

		start := time.Now()
		body, err := migratingCenkaltiBefore(t.Context(), slow)
		require.ErrorIs(t, err, backoff.ErrMaxElapsedTime)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "part", body)
		assert.Equal(t, time.Hour, time.Since(start))

		start = time.Now()
		body, err = migratingCenkaltiAfter(t.Context(), slow)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, body)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestMigratingCenkaltiPermanentStopsOneLoop(t *testing.T) {
	type loop func(context.Context, func(context.Context) (string, error)) (string, error)
	synctest.Test(t, func(t *testing.T) {
		nested := func(run loop, failure error) (calls int) {
			_, err := run(t.Context(), func(ctx context.Context) (string, error) {
				return run(ctx, func(context.Context) (string, error) { calls++; return "", failure })
			})
			require.ErrorIs(t, err, io.EOF)
			return calls
		}
		assert.Equal(t, 6, nested(migratingCenkaltiBefore, backoff.Permanent(io.EOF)))
		assert.Equal(t, 1, nested(migratingCenkaltiAfter, retry.Permanent(io.EOF)))
	})
}

func TestMigratingPeersWaitUpToTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took := func(run func(context.Context) error) time.Duration {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			start := time.Now()
			require.ErrorIs(t, run(ctx), context.DeadlineExceeded)
			return time.Since(start)
		}
		down := policiesDown(new(0))

		assert.Equal(t, time.Millisecond, took(func(ctx context.Context) error {
			_, err := backoff.Retry(ctx, func() (int, error) { return 0, down(ctx) })
			return err
		}))
		assert.Equal(t, time.Millisecond, took(func(ctx context.Context) error { return migratingAvastBefore(ctx, down) }))
		assert.Zero(t, took(func(ctx context.Context) error { return migratingAvastAfter(ctx, down) }))
	})
}

func TestMigratingAvastReportsEveryFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := errors.New("first")
		failing := func(number int) error {
			if number == 0 {
				return first
			}
			return io.EOF
		}

		var theirs, ours []int
		err := avast.New(avast.Attempts(3), avast.OnRetry(func(n uint, _ error) { theirs = append(theirs, int(n)) })).
			Do(func() error { return failing(len(theirs)) })
		assert.ErrorIs(t, err, first)
		assert.Equal(t, []int{0, 1, 2}, theirs)

		err = retry.Policy{
			MaxAttempts: 3,
			OnRetry:     func(_ context.Context, a retry.Attempt, _ time.Duration) { ours = append(ours, a.Number) },
		}.Do(t.Context(), func(context.Context) error { return failing(len(ours)) })
		assert.ErrorIs(t, err, io.EOF)
		assert.NotErrorIs(t, err, first)
		assert.Equal(t, []int{1, 2}, ours)
	})
}

// migratingURL is never dialled: a migratingServer answers in its place.
const migratingURL = "http://service.test/"

// migratingServer is a transport that gives every request the same answer.
type migratingServer struct {
	status     int
	retryAfter string
	requests   int
}

func (s *migratingServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.requests++
	if req.Body != nil {
		defer req.Body.Close()
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return nil, err
		}
	}
	header := http.Header{}
	if s.retryAfter != "" {
		header.Set("Retry-After", s.retryAfter)
	}
	return &http.Response{StatusCode: s.status, Header: header, Body: http.NoBody, Request: req}, nil
}

func TestMigratingHTTP(t *testing.T) {
	type outcome struct {
		requests int
		response bool // or else an error
	}
	for name, tt := range map[string]struct {
		method        string
		server        migratingServer
		stream        bool
		before, after outcome
	}{
		"GET 500":          {"GET", migratingServer{status: 500}, false, outcome{4, false}, outcome{4, true}},
		"POST 500":         {"POST", migratingServer{status: 500}, false, outcome{4, false}, outcome{1, true}},
		"POST 429":         {"POST", migratingServer{status: 429}, false, outcome{4, false}, outcome{4, true}},
		"GET 408":          {"GET", migratingServer{status: 408}, false, outcome{1, true}, outcome{4, true}},
		"GET 425":          {"GET", migratingServer{status: 425}, false, outcome{1, true}, outcome{4, true}},
		"GET 501":          {"GET", migratingServer{status: 501}, false, outcome{1, true}, outcome{1, true}},
		"GET 505":          {"GET", migratingServer{status: 505}, false, outcome{4, false}, outcome{1, true}},
		"PUT of a stream":  {"PUT", migratingServer{status: 500}, true, outcome{4, false}, outcome{1, true}},
		"long Retry-After": {"GET", migratingServer{status: 503, retryAfter: "86400"}, false, outcome{4, false}, outcome{1, true}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				send := func(newClient func(http.RoundTripper) *http.Client) outcome {
					server := tt.server
					var body io.Reader = strings.NewReader("body")
					if tt.stream {
						body = io.MultiReader(body) // hides the type, so there is no GetBody
					}
					req, err := http.NewRequestWithContext(t.Context(), tt.method, migratingURL, body)
					require.NoError(t, err)
					resp, err := newClient(&server).Do(req)
					if err == nil {
						resp.Body.Close()
					}
					return outcome{server.requests, err == nil}
				}
				assert.Equal(t, tt.before, send(migratingHTTPBefore), "before")
				assert.Equal(t, tt.after, send(migratingHTTPAfter), "after")
			})
		})
	}
}

func TestMigratingTraps(t *testing.T) {
	always := func(d time.Duration) retry.Backoff {
		return retry.BackoffFunc(func(int, retry.Attempt) time.Duration { return d })
	}
	for name, tt := range map[string]struct {
		policy retry.Policy
		want   time.Duration // the shortest first wait
	}{
		"cenkalti's Stop":       {retry.Policy{Backoff: always(backoff.Stop)}, 0},
		"a zero Base":           {retry.Policy{Backoff: retry.Exponential{Base: 0}, Jitter: retry.NoJitter()}, time.Second},
		"Base at the cap":       {retry.Policy{Backoff: retry.Exponential{Base: time.Second}, MaxDelay: time.Second}, time.Second / 2},
		"its remedy":            {retry.Policy{Backoff: retry.Fixed(time.Second), Jitter: retry.RangedJitter(1, 1.5)}, time.Second},
		"a hint from a Backoff": {retry.Policy{Backoff: always(time.Minute)}, time.Minute / 2},
	} {
		assert.Equal(t, tt.want, tt.policy.Schedule().Rows[1].MinWait, name)
	}
}
