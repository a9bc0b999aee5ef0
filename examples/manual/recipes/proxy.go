package recipes

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

const maxBuffered = 1 << 20

// Proxy is a reverse proxy that retries. Set the policy's Logger to see failures.
//
// A client that sends an Idempotency-Key makes its POST safe to repeat. If the
// backend ignores that header, delete it and X-Idempotency-Key in Rewrite.
func Proxy(backend *url.URL, policy retry.Policy) http.Handler {
	return bufferSmallBodies(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(backend) },
		Transport:    &retryhttp.Transport{Policy: policy},
		ErrorHandler: keepLastStatus,
	})
}

// bufferSmallBodies gives a request the GetBody that a retry needs. A body that
// is large, or of unknown length as a stream's is, passes through unbuffered.
func bufferSmallBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 0 && r.ContentLength <= maxBuffered {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				http.Error(w, "the request's body is incomplete", http.StatusBadRequest)
				return
			}
			r = r.Clone(r.Context())
			r.Body = io.NopCloser(bytes.NewReader(body))
			r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		}
		next.ServeHTTP(w, r)
	})
}

// keepLastStatus answers with the backend's last status, if retrying ended after
// that response had been closed. After an unknown outcome it must not, as a 4xx
// would tell the client that nothing happened.
func keepLastStatus(w http.ResponseWriter, _ *http.Request, err error) {
	var last *retryhttp.StatusError
	switch {
	case errors.As(err, &last) && !errors.Is(err, retry.ErrOutcomeUnknown):
		for _, name := range []string{"Retry-After", "X-Should-Retry"} {
			w.Header()[name] = last.Header[name]
		}
		w.WriteHeader(last.StatusCode)
	case errors.Is(err, context.DeadlineExceeded):
		w.WriteHeader(http.StatusGatewayTimeout)
	default:
		w.WriteHeader(http.StatusBadGateway)
	}
}
