package retryhttp_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestSlowBodyOutlivesTheLimits(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, status := range []int{200, 503} {
			proceed, rest := make(chan struct{}), strings.Repeat("x", 1<<20)
			s := p.serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(status)
				w.(http.Flusher).Flush()
				<-proceed
				_, _ = io.WriteString(w, rest)
			})
			s.transport.Policy.MaxAttempts, s.transport.Policy.AttemptTimeout, s.transport.Policy.Budget = 1, time.Second, time.Minute
			resp, err := s.client.Get(s.URL)
			require.NoError(t, err)
			s.clock.After(time.Hour)
			close(proceed)
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			assert.Len(t, body, len(rest))
			require.NoError(t, resp.Body.Close())
			assert.Error(t, resp.Request.Context().Err(), "closing releases the context")
		}
	})
}

func TestRequestsOwnContextStillEndsTheBody(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			stall(func() {})(w, r)
		})
		s.transport.Policy.Budget = time.Minute
		ctx, cancel := context.WithCancel(t.Context())
		resp, err := s.client.Do(s.request(t, http.MethodGet, nil).WithContext(ctx))
		require.NoError(t, err)
		defer resp.Body.Close()
		cancel()
		_, err = io.ReadAll(resp.Body)
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestDiscardedResponsesKeepTheirConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, budget := range []time.Duration{0, time.Hour} {
			s := p.serve(t, reply(503), reply(503), reply(200))
			s.base.MaxConnsPerHost, s.transport.Policy.Budget = 1, budget
			assert.Equal(t, answer{200, "OK"}, s.get(t))
			assert.EqualValues(t, 1, s.opened.Load())
		}
	})
}

func TestEndlessResponsesHoldNothingUp(t *testing.T) {
	flood := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 32<<10))
		}
	}
	silence := func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, flood, silence, reply(200))
		s.base.MaxConnsPerHost = 1
		assert.Equal(t, answer{200, "OK"}, s.get(t))
	})
}

func TestRedirectsAndGzipWork(t *testing.T) {
	zipped := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = io.WriteString(z, r.URL.Path+" "+string(body))
		_ = z.Close()
	}
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(429), reply(307, "Location", "/moved"), reply(429), zipped)
		s.transport.Policy.AttemptTimeout = time.Second
		got, err := s.do(s.request(t, http.MethodPost, strings.NewReader("payload")))
		require.NoError(t, err)
		assert.Equal(t, answer{200, "/moved payload"}, got)
	})
}

func TestUpgradedConnectionCanBeWritten(t *testing.T) {
	s := protocol(1).serve(t, reply(503), func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	})
	s.transport.Policy.Budget = time.Minute
	s.transport.Resume, s.transport.StallTimeout = true, time.Nanosecond // neither may touch it
	s.transport.Check = func(resp *http.Response) error {
		assert.Equal(t, http.StatusServiceUnavailable, resp.StatusCode)
		return nil
	}
	req := s.request(t, http.MethodGet, nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := s.client.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()

	conn, ok := resp.Body.(interface {
		io.Writer
		CloseWrite() error
	})
	require.True(t, ok)
	_, err = io.WriteString(conn, "ping")
	require.NoError(t, err)
	require.NoError(t, conn.CloseWrite())
	got, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, "ping", string(got))
}

func TestDrainingLeavesTimeForTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled, _ := io.Pipe()
		responses := []*http.Response{{StatusCode: http.StatusServiceUnavailable, Body: stalled}, {StatusCode: http.StatusOK}}
		s := site{client: &http.Client{Transport: &retryhttp.Transport{
			Policy: retry.Policy{Backoff: retry.Fixed(time.Second), Jitter: retry.NoJitter(), Budget: 1050 * time.Millisecond},
			Base: stub(func(*http.Request) (resp *http.Response, _ error) {
				resp, responses = responses[0], responses[1:]
				return resp, nil
			}),
		}}, Server: &httptest.Server{URL: "http://service.test"}}

		assert.Equal(t, http.StatusOK, s.get(t).status)
	})
}

func TestTimeoutInTheAnswerToAPostIsStillATimeout(t *testing.T) {
	s := protocol(1).serve(t)
	s.transport.Base = stub(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(context.DeadlineExceeded))}, nil
	})

	_, err := s.do(s.request(t, http.MethodPost, nil))
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.True(t, os.IsTimeout(err))
}

func TestStallWithoutResumeIsATimeout(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			s := p.serve(t, stallAfter(0, file))
			s.transport.StallTimeout = 10 * time.Millisecond
			_, err := s.do(s.request(t, method, nil))
			require.ErrorContains(t, err, "stalled for 10ms")
			assert.True(t, os.IsTimeout(err))
			assert.Equal(t, method == http.MethodPost, errors.Is(err, retry.ErrOutcomeUnknown))
			assert.EqualValues(t, 1, s.requests.Load())
			s.assertNothingLeft(t)
		}
	})
}

func TestOnlyTimeSpentInAReadCountsAsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, feed := io.Pipe()
		client := &http.Client{Transport: &retryhttp.Transport{
			StallTimeout: time.Minute,
			Base: stub(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			}),
		}}
		resp, err := client.Get("http://service.test")
		require.NoError(t, err)
		defer resp.Body.Close()

		for range 3 {
			time.Sleep(time.Hour)
			time.AfterFunc(59*time.Second, func() { _, _ = io.WriteString(feed, "x") })
			_, err = resp.Body.Read(make([]byte, 1))
			require.NoError(t, err)
		}
		start := time.Now()
		_, err = resp.Body.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestSlowReaderOfASocketIsNoStall(t *testing.T) {
	t.Parallel()
	onBothProtocols(t, func(t *testing.T, p protocol) {
		t.Parallel()
		s := p.serve(t, file)
		s.transport.StallTimeout = time.Second
		resp, err := s.client.Get(s.URL)
		require.NoError(t, err)
		defer resp.Body.Close()
		_, err = io.CopyN(io.Discard, resp.Body, 1)
		require.NoError(t, err)
		time.Sleep(s.transport.StallTimeout * 5 / 4) // being slow is what is tested
		rest, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Len(t, rest, len(content)-1)
	})
}

func TestNegativeStallTimeoutIsRefused(t *testing.T) {
	s, body := protocol(1).serve(t, echo), newOneShot("payload")
	s.transport.StallTimeout = -time.Second
	_, err := s.do(s.request(t, http.MethodPut, body))
	require.ErrorIs(t, err, retry.ErrInvalidPolicy)
	require.ErrorContains(t, err, "StallTimeout is -1s")
	assert.EqualValues(t, 1, body.closes.Load())
}
