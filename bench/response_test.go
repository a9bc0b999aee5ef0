package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// headers returns n that an API might send.
func headers(n int) http.Header {
	h := http.Header{}
	for _, name := range strings.Fields(`Date Content-Type Content-Length Connection Server Vary Cache-Control Etag Last-Modified Via Age
		Strict-Transport-Security Content-Security-Policy Referrer-Policy X-Content-Type-Options X-Frame-Options X-Request-Id
		Access-Control-Allow-Origin Access-Control-Expose-Headers Alt-Svc`) {
		h.Set(name, "value")
	}
	for len(h) < n {
		h.Set(fmt.Sprint("X-Vendor-Metadata-", len(h)), "value")
	}
	return h
}

// stub answers without a network.
type stub struct {
	status   int
	header   http.Header
	body     string
	requests int
}

func (s *stub) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.requests++; req.Body != nil {
		_, _ = io.Copy(io.Discard, req.Body)
		req.Body.Close()
	}
	resp := &http.Response{StatusCode: s.status, Header: s.header, Body: http.NoBody, Request: req}
	if s.body != "" {
		resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(s.body)), int64(len(s.body))
	}
	return resp, nil
}

// Both make 5 attempts with no wait, and then return the last response.
var waitless = []namedClient{
	{"retry", func(base http.RoundTripper) *http.Client {
		return &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: retry.Policy{Backoff: retry.Fixed(0)}}}
	}},
	{"retryablehttp", func(base http.RoundTripper) *http.Client {
		c := retryableClient(base)
		c.RetryMax, c.ErrorHandler = maxAttempts-1, retryablehttp.PassthroughErrorHandler
		c.Backoff = func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return 0 }
		return c.StandardClient()
	}},
}

func BenchmarkResponse(b *testing.B) {
	const url = "http://service.test/"
	payload := make([]byte, 1<<10)
	for _, row := range []struct {
		name, method     string
		status, attempts int
		headers          int
		body             string
	}{
		{"GET-200", http.MethodGet, 200, 1, 20, ""},
		{"GET-404", http.MethodGet, 404, 1, 20, ""},
		{"GET-503", http.MethodGet, 503, maxAttempts, 20, ""},
		{"POST-200", http.MethodPost, 200, 1, 20, ""},
		{"POST-400", http.MethodPost, 400, 1, 20, ""},
		{"GET-503-body", http.MethodGet, 503, maxAttempts, 20, "try again later"},
		{"GET-404-200-headers", http.MethodGet, 404, 1, 200, ""},
	} {
		for _, c := range waitless {
			b.Run("row="+row.name+"/lib="+c.name, func(b *testing.B) {
				base := &stub{status: row.status, header: headers(row.headers), body: row.body}
				client := c.over(base)
				req, err := http.NewRequest(http.MethodGet, url, nil)
				require.NoError(b, err)
				b.ReportAllocs()
				for b.Loop() {
					if row.method == http.MethodPost { // a request with a body cannot be used again
						req, _ = http.NewRequest(row.method, url, bytes.NewReader(payload))
					}
					resp, err := client.Do(req)
					if err != nil || resp.StatusCode != row.status {
						b.Fatal(resp, err)
					}
					resp.Body.Close()
				}
				require.Equal(b, b.N*row.attempts, base.requests)
			})
		}
	}
}
