package recipes_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/examples/manual/recipes"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// plainProxy is the obvious code.
func plainProxy(backend *url.URL, policy retry.Policy) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.Transport = &retryhttp.Transport{Policy: policy}
	return proxy
}

// proxied is a request through a proxy, to a backend that gives the statuses in order.
type proxied struct {
	method, body string
	header       http.Header
	statuses     []int
	policy       func() retry.Policy
}

// through returns the status and headers that the client got, and the bodies that the backend did.
func (p proxied) through(t *testing.T, proxy func(*url.URL, retry.Policy) http.Handler) (int, http.Header, []string) {
	var bodies journal
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		refuse(w, p.statuses[min(bodies.add(string(body)), len(p.statuses))-1], 2)
	}))
	defer backend.Close()
	target, err := url.Parse(backend.URL)
	require.NoError(t, err)
	policy := retry.Policy{}
	if p.policy != nil {
		policy = p.policy()
	}
	policy.Clock = retrytest.NewClock()
	front := httptest.NewServer(proxy(target, policy))
	defer front.Close()

	req, err := http.NewRequestWithContext(t.Context(), p.method, front.URL, strings.NewReader(p.body))
	require.NoError(t, err)
	if p.header != nil {
		req.Header = p.header
	}
	resp, err := front.Client().Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, resp.Header, bodies.all()
}

func TestProxyRepeatsABodyAndKeepsTheBackendsStatus(t *testing.T) {
	oneToken := func() retry.Policy {
		return retry.Policy{Throttle: retry.NewThrottle(1, 0), ThrottleWait: 500 * time.Millisecond}
	}
	shutDownInTheWait := func() retry.Policy {
		shutdown := make(chan struct{})
		return retry.Policy{Shutdown: shutdown, OnRetry: func(context.Context, retry.Attempt, time.Duration) { close(shutdown) }}
	}
	large := strings.Repeat("x", 1<<20+1)
	for name, tt := range map[string]struct {
		proxied
		obvious, recipe, requests int
	}{
		"a PUT meets a 503":            {proxied{method: "PUT", body: "order", statuses: []int{503, 200}}, 503, 200, 2},
		"a POST meets a 429":           {proxied{method: "POST", body: "order", statuses: []int{429, 200}}, 429, 200, 2},
		"a POST meets a 503":           {proxied{method: "POST", body: "order", statuses: []int{503, 200}}, 503, 503, 1},
		"a large PUT meets a 503":      {proxied{method: "PUT", body: large, statuses: []int{503, 200}}, 503, 503, 1},
		"the wait for a token ends":    {proxied{method: "GET", statuses: []int{429}, policy: oneToken}, 502, 429, 2},
		"a shutdown ends the wait":     {proxied{method: "GET", statuses: []int{429}, policy: shutDownInTheWait}, 502, 429, 1},
		"a 412 after a possible write": {proxied{method: "PUT", body: "order", header: http.Header{"If-None-Match": {"*"}}, statuses: []int{500, 412}}, 500, 502, 2},
	} {
		t.Run(name, func(t *testing.T) {
			status, _, _ := tt.through(t, plainProxy)
			assert.Equal(t, tt.obvious, status, "with only the Transport set")

			status, header, bodies := tt.through(t, recipes.Proxy)
			assert.Equal(t, tt.recipe, status)
			assert.Equal(t, status != http.StatusBadGateway, header.Get("Retry-After") == "2")
			assert.Equal(t, tt.requests, len(bodies))
			for _, body := range bodies {
				assert.True(t, body == tt.body, "the backend got another body")
			}
		})
	}
}

func TestProxyAnswersForItselfWhenTheBackendCannot(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer backend.Close()
	target, err := url.Parse(backend.URL)
	require.NoError(t, err)
	proxy := recipes.Proxy(target, retry.Policy{Budget: 10 * time.Millisecond})
	status := func(ctx context.Context, body io.Reader, length int64) int {
		req, w := httptest.NewRequestWithContext(ctx, http.MethodPut, "/", body), httptest.NewRecorder()
		req.ContentLength = length
		proxy.ServeHTTP(w, req)
		return w.Code
	}

	assert.Equal(t, http.StatusGatewayTimeout, status(t.Context(), nil, 0))
	assert.Equal(t, http.StatusBadRequest, status(t.Context(), iotest.ErrReader(io.ErrUnexpectedEOF), 5))
}
