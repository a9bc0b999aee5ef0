package retryhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

func TestBodyIsReplayedByteForByte(t *testing.T) {
	payload := strings.Repeat("0123456789\x00\xff", 100_000)
	unread := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, unread, reply(503), echo)
		req := s.request(t, http.MethodPut, strings.NewReader(payload))
		original := req.Body
		got, err := s.do(req)
		require.NoError(t, err)
		assert.True(t, got == answer{200, payload}, "status %d, %d bytes", got.status, len(got.body))
		assert.True(t, original == req.Body, "the request is not changed")
	})
}

func TestOneShotBodyIsSentWholeOrNotAgain(t *testing.T) {
	unread := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			first    http.HandlerFunc
			prepare  func(*site, *http.Request)
			want     answer
			err      string
			requests int32
		}{
			"success":        {first: echo, want: answer{200, "payload"}, requests: 1},
			"read, 503":      {first: reply(503), want: answer{503, "Service Unavailable"}, requests: 1},
			"read, hang-up":  {first: hangUp, err: "without GetBody", requests: 1},
			"refused once":   {echo, func(s *site, _ *http.Request) { s.divert(1, refusing(t)) }, answer{200, "payload"}, "", 1},
			"always refused": {echo, func(s *site, _ *http.Request) { s.divert(9, refusing(t)) }, answer{}, "after 3 attempts", 0},
			"turned down unread": {unread, func(s *site, req *http.Request) {
				s.base.ExpectContinueTimeout = time.Minute
				req.Header.Set("Expect", "100-continue")
			}, answer{200, "payload"}, "", 2},
			"invalid policy": {echo, func(s *site, _ *http.Request) { s.transport.Policy.Budget = -1 }, answer{}, "Budget", 0},
		} {
			t.Run(name, func(t *testing.T) {
				s, body := p.serve(t, tt.first, echo), newOneShot("payload")
				req := s.request(t, http.MethodPut, body)
				req.ContentLength = 7
				if tt.prepare != nil {
					tt.prepare(s, req)
				}
				got, err := s.do(req)
				if tt.err != "" {
					require.ErrorContains(t, err, tt.err)
				} else {
					require.NoError(t, err)
				}
				assert.Equal(t, tt.want, got)
				assert.Equal(t, tt.requests, s.requests.Load())
				assert.Eventually(t, func() bool { return body.closes.Load() == 1 }, 5*time.Second, time.Millisecond)
			})
		}
	})
}

func TestSpentBodyLeavesAnEnclosingLoopFree(t *testing.T) {
	s := protocol(1).serve(t, hangUp, echo)
	assert.NoError(t, s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPut, newOneShot("payload")) }))
}

// openFile returns a file that holds text.
func openFile(t *testing.T, text string) *os.File {
	path := filepath.Join(t.TempDir(), "upload")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	return file
}

func TestFileIsSentAgainFromWhereItBegan(t *testing.T) {
	payload := strings.Repeat(content, 200)
	unread := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	onBothBases(t, func(t *testing.T, serve func(...http.HandlerFunc) *site) {
		for _, length := range []int{len(payload), 0} {
			s, file := serve(reply(503), unread, hangUp, echo), openFile(t, "skip"+payload)
			s.transport.Policy.MaxAttempts = 4
			_, err := file.Seek(4, io.SeekStart)
			require.NoError(t, err)
			req := s.request(t, http.MethodPut, file)
			req.ContentLength = int64(length)

			got, err := s.do(req)
			require.NoError(t, err)
			assert.True(t, got == answer{200, payload}, "status %d, %d bytes", got.status, len(got.body))
			assert.Eventually(t, func() bool { _, err := file.Stat(); return err != nil }, time.Minute, time.Millisecond, "it is closed")
		}
	})
}

func TestFileIsSentAgainUnbufferedAfterTheKernelSentIt(t *testing.T) {
	const size = 16 << 20
	sizes := make(chan int64, 5)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		sizes <- n
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, server.URL, openFile(t, strings.Repeat("x", size)))
	require.NoError(t, err)
	req.ContentLength = size

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	resp, err := retryhttp.NewClient(retry.Policy{MaxAttempts: 2, Clock: retrytest.NewClock()}).Do(req)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Len(t, sizes, 2)
	assert.Equal(t, []int64{size, size}, []int64{<-sizes, <-sizes})
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size/2))
}

func TestEachAttemptReadsAFileForItself(t *testing.T) {
	var earlier []io.ReadCloser
	s := protocol(1).serve(t, echo)
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		assert.Nil(t, req.GetBody)
		for _, body := range earlier {
			_, _ = body.Read(make([]byte, 2))
			body.Close()
		}
		if earlier = append(earlier, req.Body); len(earlier) < 3 {
			_, _ = req.Body.Read(make([]byte, 2))
			return nil, io.EOF
		}
		return s.base.RoundTrip(req)
	})
	got, err := s.do(s.request(t, http.MethodPut, openFile(t, "payload")))
	require.NoError(t, err)
	assert.Equal(t, "payload", got.body)
}

func TestPipeIsNotSentAgain(t *testing.T) {
	pipe, feed, err := os.Pipe()
	require.NoError(t, err)
	_, err = io.WriteString(feed, "payload")
	require.NoError(t, errors.Join(err, feed.Close()))
	s := protocol(1).serve(t, reply(503), echo)
	got, err := s.do(s.request(t, http.MethodPut, pipe))
	require.NoError(t, err)
	assert.Equal(t, 503, got.status)
}

func TestAbandonedAttemptCannotStealFromTheNext(t *testing.T) {
	var abandoned io.ReadCloser
	s := protocol(1).serve(t, echo)
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		if abandoned == nil {
			abandoned = req.Body
			return nil, io.EOF
		}
		n, err := abandoned.Read(make([]byte, 3))
		assert.Zero(t, n)
		assert.Error(t, err)
		abandoned.Close()
		return s.base.RoundTrip(req)
	})
	got, err := s.do(s.request(t, http.MethodPut, newOneShot("payload")))
	require.NoError(t, err)
	assert.Equal(t, "payload", got.body)
}

func TestUploadGoesOnAfterTheHeadersArrive(t *testing.T) {
	s := protocol(2).serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		echo(w, r)
	})
	s.transport.Policy.Budget = time.Second
	body, feed := io.Pipe()
	resp, err := s.client.Do(s.request(t, http.MethodPost, body))
	require.NoError(t, err)
	defer resp.Body.Close()
	_, err = io.WriteString(feed, "late")
	require.NoError(t, errors.Join(err, feed.Close()))
	got, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, "late", string(got))
}

func TestReplayableBodyIsClosedIfNeverSent(t *testing.T) {
	s, body := protocol(1).serve(t, echo), newOneShot("payload")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	req := s.request(t, http.MethodPut, body).WithContext(ctx)
	req.GetBody = func() (io.ReadCloser, error) { return newOneShot("payload"), nil }
	_, err := s.do(req)
	require.ErrorIs(t, err, context.Canceled)
	assert.EqualValues(t, 1, body.closes.Load())
}

func TestFailingGetBodyEndsTheCall(t *testing.T) {
	s := protocol(1).serve(t, reply(503))
	req := s.request(t, http.MethodPut, strings.NewReader("payload"))
	req.GetBody = func() (io.ReadCloser, error) { return nil, errors.New("file is gone") }
	_, err := s.do(req)
	require.ErrorContains(t, err, "GetBody: file is gone")
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestResponseIsKeptWhenBaseStartsOnAStreamLate(t *testing.T) {
	s := protocol(1).serve(t)
	var lent io.Reader
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		s.requests.Add(1)
		lent = req.Body
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: newOneShot("busy")}, nil
	})
	s.transport.Policy.Classify = func(error) retry.Class { // runs between the attempt and OnRetry
		_, _ = lent.Read(make([]byte, 1))
		return retry.ClassUnknown
	}

	got, err := s.do(s.request(t, http.MethodPut, newOneShot("body")))
	require.NoError(t, err)
	assert.Equal(t, answer{http.StatusServiceUnavailable, "busy"}, got)
	assert.EqualValues(t, 1, s.requests.Load())
}
