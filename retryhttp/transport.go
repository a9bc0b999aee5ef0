// Package retryhttp retries HTTP requests, and only those that are safe to repeat.
//
//	client := retryhttp.NewClient(retry.Policy{Budget: 30 * time.Second})
//
// GET, HEAD, OPTIONS, TRACE, PUT and DELETE are safe to repeat, and so is any
// request with an Idempotency-Key or X-Idempotency-Key header. Any other, such as
// a POST, is repeated only if the server cannot have acted on it: after a failed
// dial or TLS handshake, or status 408, 425 or 429. After a 5xx or another network
// failure, its error matches [retry.ErrOutcomeUnknown].
//
// Limit the time with the policy's Budget. http.Client.Timeout works too, but
// replaces the error with one that no longer says what failed, or whether the
// outcome is unknown.
//
// No text that this package writes holds a header, or a URL's password or query.
// The *url.Error that http.Client wraps around a failure does show the query, and
// net/http's own error for a malformed response may quote a line of it.
package retryhttp

import (
	"context"
	"net/http"

	"github.com/retry/retry"
)

// Transport is an http.RoundTripper that retries. The zero Transport uses
// http.DefaultTransport and the zero Policy. It is safe for concurrent use.
type Transport struct {
	// Base makes each attempt, so a transport here that signs requests signs each
	// one afresh. Nil means http.DefaultTransport. Its response bodies must allow
	// Close during a Read, as those of net/http do: that is how a stalled one is discarded.
	Base http.RoundTripper

	// Policy governs each request that has none from WithPolicy. A status of 400
	// or more reaches its classifier and hooks as an error that wraps a
	// *StatusError. Budget and AttemptTimeout run until the response's headers
	// arrive. The body then lives until it is closed or the request's context ends.
	Policy retry.Policy
}

// NewClient returns a client that retries under p, over http.DefaultTransport.
func NewClient(p retry.Policy) *http.Client {
	return &http.Client{Transport: &Transport{Policy: p}}
}

type policyKey struct{}

// WithPolicy returns a context whose requests follow p instead of the
// Transport's policy. It replaces that policy whole, hooks and Throttle too. It
// does not pass on to requests that those hooks, or Base, make.
func WithPolicy(ctx context.Context, p retry.Policy) context.Context {
	return context.WithValue(ctx, policyKey{}, &p)
}

// RoundTrip sends req until it gets an answer or the policy gives up.
//
// When retrying ends on a response, RoundTrip returns it, unread, with a nil
// error, unless OnGiveUp failed or the context ended. A 4xx that is permanent,
// such as a 404, is an answer: the policy counts it as a success.
//
// A body is sent again through req.GetBody, and is never buffered. Without
// GetBody, a request is repeated only if none of its body was read.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	policy, ok := req.Context().Value(policyKey{}).(*retry.Policy)
	if ok {
		// A request that a hook or Base makes with this context is another request.
		req = req.WithContext(context.WithValue(req.Context(), policyKey{}, nil))
	} else {
		policy = &t.Policy
	}
	x := &exchange{base: t.base(), policy: policy, req: req, body: newRequestBody(req)}
	return x.run()
}

// CloseIdleConnections passes the call on to Base, if that has the method.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}
