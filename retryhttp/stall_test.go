package retryhttp_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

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
