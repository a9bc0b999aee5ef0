package manual_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// httpFailsOnce starts a server that answers 503 and then 200. The result of
// seen, for each request, goes to the channel.
func httpFailsOnce(t *testing.T, seen func(*http.Request) string) (url string, requests chan string) {
	requests = make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if requests <- seen(req); len(requests) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func httpStatus(t *testing.T, client *http.Client, req *http.Request) int {
	resp, err := client.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func httpClient() *http.Client { return retryhttp.NewClient(retry.Policy{Clock: retrytest.NewClock()}) }

func TestHTTPIdempotencyKey(t *testing.T) {
	url, keys := httpFailsOnce(t, func(req *http.Request) string { return req.Header.Get("Idempotency-Key") })
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("order"))
	require.NoError(t, err)

	req.Header.Set("Idempotency-Key", rand.Text())

	require.Equal(t, http.StatusOK, httpStatus(t, httpClient(), req))
	assert.Equal(t, <-keys, <-keys)
}

// signer is a Base that signs each attempt.
type signer struct{ sign func(*http.Request) string }

func (s signer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", s.sign(req))
	return http.DefaultTransport.RoundTrip(req)
}

func TestHTTPEachAttemptIsSignedAndKnowsItsNumber(t *testing.T) {
	url, signatures := httpFailsOnce(t, func(req *http.Request) string { return req.Header.Get("Authorization") })
	policy := retry.Policy{Clock: retrytest.NewClock(), BeforeAttempt: retry.WithAttempt}
	sign := func(req *http.Request) string {
		attempt, _ := retry.AttemptFrom(req.Context())
		return fmt.Sprint(attempt.Number)
	}
	client := &http.Client{Transport: &retryhttp.Transport{Base: signer{sign}, Policy: policy}}

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, httpStatus(t, client, req))
	assert.Equal(t, []string{"1", "2"}, []string{<-signatures, <-signatures})
}

func TestHTTPPolicyForOneRequest(t *testing.T) {
	url, _ := httpFailsOnce(t, func(*http.Request) string { return "" })
	ctx := t.Context()

	ctx = retryhttp.WithPolicy(ctx, retry.Policy{MaxAttempts: 1, Budget: 5 * time.Second})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)

	require.NoError(t, err)
	assert.Equal(t, http.StatusServiceUnavailable, httpStatus(t, httpClient(), req))
}

// once makes no retries of its own, but knows when a POST may have taken effect.
var once = retryhttp.NewClient(retry.Policy{MaxAttempts: 1})

func download(ctx context.Context, policy retry.Policy, url string) ([]byte, error) {
	return retry.DoValue(ctx, policy, func(ctx context.Context) ([]byte, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, err
		}
		resp, err := once.Do(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		if err := retryhttp.CheckResponse(resp); err != nil {
			return nil, err
		}
		return io.ReadAll(resp.Body)
	})
}

func TestHTTPBrokenBodyIsRetried(t *testing.T) {
	bodies := make(chan string, 2)
	bodies <- "wh"
	bodies <- "whole"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "5")
		_, _ = io.WriteString(w, <-bodies)
	}))
	defer server.Close()

	body, err := download(t.Context(), retry.Policy{Clock: retrytest.NewClock()}, server.URL)
	require.NoError(t, err)
	assert.Equal(t, "whole", string(body))
}

func TestHTTPTokenIsRefreshedOnce(t *testing.T) {
	for valid, want := range map[string]int{"token 2": http.StatusOK, "none": http.StatusUnauthorized} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get("Authorization") != valid {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}))
		defer server.Close()
		policy, token := retry.Policy{Clock: retrytest.NewClock()}, 1
		forgetToken := func() { token++ }
		base := signer{func(*http.Request) string { return fmt.Sprint("token ", token) }}

		errStale := retryhttp.NotSent(retry.Transient(errors.New("the token is stale")))
		policy.BeforeAttempt = retry.WithAttempt
		check := func(resp *http.Response) error {
			attempt, _ := retry.AttemptFrom(resp.Request.Context()) // its Err is the failure before it
			if resp.StatusCode != http.StatusUnauthorized || errors.Is(attempt.Err, errStale) {
				return nil
			}
			forgetToken() // so that Base gets a new one
			return errStale
		}

		client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: policy, Check: check}}
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader("order"))
		require.NoError(t, err)
		assert.Equal(t, want, httpStatus(t, client, req))
		assert.Equal(t, 2, token)
	}
}
