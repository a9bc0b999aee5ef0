package retryhttp_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestBaseThatVouchesForAPostHasItRepeated(t *testing.T) {
	open := errors.New("breaker is open")
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			err            error
			posts          int32
			outcomeUnknown bool
		}{
			"vouched":            {retryhttp.NotSent(open), 1, false},
			"wrapped":            {fmt.Errorf("auth: %w", retryhttp.NotSent(open)), 1, false},
			"around a join":      {retryhttp.NotSent(errors.Join(open, io.EOF)), 1, false},
			"permanent":          {retryhttp.NotSent(retry.Permanent(open)), 0, false},
			"not vouched":        {open, 0, true},
			"from inside a join": {errors.Join(retryhttp.NotSent(open), io.EOF), 0, true},
			"a typed nil":        {fmt.Errorf("auth: %w", (*url.Error)(nil)), 0, true},
		} {
			s, tokens := p.serve(t, echo), p.serve(t, reply(200))
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				if tokens.requests.Load() > 0 {
					return s.base.RoundTrip(req)
				}
				// With the request's context, this looks to httptrace like the POST itself.
				_, err := tokens.do(tokens.request(t, http.MethodGet, nil).WithContext(req.Context()))
				assert.NoError(t, errors.Join(err, req.Body.Close()))
				return nil, tt.err
			})
			_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
			assert.Equal(t, tt.posts, s.requests.Load(), name)
			assert.Equal(t, tt.posts == 0, err != nil, name)
			assert.Equal(t, tt.outcomeUnknown, errors.Is(err, retry.ErrOutcomeUnknown), name)
		}
	})
}

func TestNotSentChangesNothingElse(t *testing.T) {
	require.NoError(t, retryhttp.NotSent(nil))
	err := retryhttp.NotSent(io.EOF)
	require.ErrorIs(t, err, io.EOF)
	require.EqualError(t, err, "EOF")
	assert.Equal(t, retry.ClassDropped, retry.Classify(err))
}

func TestNotSentOfAnotherRequestVouchesForNothing(t *testing.T) {
	breaker := stub(func(*http.Request) (*http.Response, error) { return nil, retryhttp.NotSent(io.EOF) })
	for _, other := range []*http.Client{{Transport: breaker}, {Transport: &retryhttp.Transport{Base: breaker, Policy: retry.Policy{MaxAttempts: 1}}}} {
		s := protocol(1).serve(t, reply(200))
		s.transport.Check = func(resp *http.Response) error {
			_, err := other.Get(resp.Request.URL.JoinPath("key").String()) //nolint:bodyclose // it always fails
			return err
		}
		_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
		require.NoError(t, err)
		assert.EqualValues(t, 1, s.requests.Load())
	}
}
