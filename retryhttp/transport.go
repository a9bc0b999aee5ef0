// Package retryhttp retries HTTP requests, and only those that are safe to repeat.
//
//	client := retryhttp.NewClient(retry.Policy{Budget: 30 * time.Second})
//
// A request is safe if its method is idempotent, as GET, PUT and DELETE are, or if it has
// an Idempotency-Key or X-Idempotency-Key that is not blank. Any other, such as a POST,
// is repeated only with proof that the server did not act: it never left, HTTP/2 refused
// it, or a 4xx such as 429 says to come back. After a 5xx, a 408 or another network
// failure, its error matches [retry.ErrOutcomeUnknown], which stops enclosing loops too.
//
// A [Transport] can also resume a broken download, and retry on what a response's body
// says. On the server, [Pushback] keeps the retries of a chain of services from multiplying.
//
// No text that this package writes holds a header, or a URL's password or query.
// The *url.Error that http.Client wraps around a failure does show the query, and
// net/http's own error for a malformed response may quote a line of it.
//
// See https://github.com/retry/retry/blob/main/docs/http.md for the rules in full.
package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/hedging"
	"github.com/retry/retry/retryhedge"
)

// Transport is an http.RoundTripper that retries. The zero Transport uses
// http.DefaultTransport and the zero Policy. It is safe for concurrent use.
type Transport struct {
	// Base sends each attempt, so a transport here that signs requests signs each one
	// afresh. Nil means http.DefaultTransport. Its response bodies must allow Close
	// during a Read, as those of net/http do: that is how a stalled one is discarded.
	//
	// A request's context here has the values that the policy's BeforeAttempt added.
	// Wrap an error from before the sending in NotSent, or a POST will not be repeated.
	Base http.RoundTripper

	// Policy governs each request that has none from WithPolicy. Its classifier and
	// hooks get every failure wrapped, so they need errors.As, also for the *StatusError
	// of a status of 400 or more. Budget and AttemptTimeout run until the headers arrive
	// and Check returns. The body then lives until it is closed or the request's context ends.
	Policy retry.Policy

	// Check, if set, is for APIs that say "try again" in the body, or under a status
	// that means something else. It sees each attempt's response, but no 101 and none
	// that Resume asks for. Returning nil leaves the response to the built-in rules.
	//
	// An error is that attempt's failure, with the response's Retry-After unless it has
	// its own. A permanent error makes the response final. After any other, a request
	// that is not safe ends with an unknown outcome, unless the error is wrapped in
	// NotSent or the status, such as 429, allows a retry.
	//
	// When retrying ends, the caller gets this error in place of a response below 400,
	// which would pass for a success. But it gets a final response, and the only one to a
	// request that may not be repeated.
	//
	// Check may read up to 1 MiB of the body, after which Read fails with a
	// permanent error. Whatever it reads or closes, the caller gets the whole body.
	Check func(*http.Response) error

	// Resume lets the body of a 200, or of a 206 with one range, survive broken
	// connections: Read asks for the rest, and the caller sees one unbroken body.
	// It applies to a GET without a body, and turns off net/http's transparent gzip.
	//
	// Each break runs the policy afresh, as its first failure, until a new byte arrives.
	// So the limits hold for each outage, not for the download. OnSuccess still runs once.
	//
	// Without a strong ETag, Read returns the break, unless there is no ETag and
	// Last-Modified is at least 1 s before Date. nginx's ETag needs that second too. If
	// the resource has changed, Read fails with ErrChanged. Close, from any goroutine,
	// ends a Read that is waiting to retry. A body that was resumed has no trailers.
	Resume bool

	// StallTimeout is how long a Read of a response's body may get no byte. That is a
	// break under Resume, and otherwise a timeout error. It also limits the wait for the
	// headers of each request that Resume adds. It runs on the system clock, only while
	// the caller is reading, and not after a 101. Zero means no limit.
	StallTimeout time.Duration

	// Hedger, if set, sends a second copy of a GET or HEAD with no body and no Upgrade,
	// if its headers are slow to come. The first response wins, but a status that would
	// be retried waits for the other copy. The loser is cancelled, and its response closed.
	//
	// The two copies are one attempt. Base, any httptrace hooks and the policy's
	// Classify and Translate may then run on two goroutines at once.
	Hedger *retryhedge.Hedger
}

// NewClient returns a client that retries under p, over http.DefaultTransport.
// Like any client, it stops after 10 redirects. If they began with a POST, or the
// like, that error matches [retry.ErrOutcomeUnknown].
func NewClient(p retry.Policy) *http.Client {
	return &http.Client{Transport: &Transport{Policy: p}, CheckRedirect: checkRedirect}
}

type policyKey struct{}

// WithPolicy returns a context whose requests follow p instead of the
// Transport's policy. It replaces that policy whole, hooks and Throttle too. It
// does not pass on to requests that those hooks, or Base, make.
func WithPolicy(ctx context.Context, p retry.Policy) context.Context {
	return context.WithValue(ctx, policyKey{}, &p)
}

// RoundTrip sends req until it gets a final response, which is one that would not be
// retried, or the policy gives up. A final 4xx, such as a 404, is a success to the policy.
//
// When retrying ends on a response, RoundTrip returns it, unread, with a nil error,
// unless OnGiveUp failed, or see Check. If the context has ended, that holds only for a final
// response, whose body may then fail. Two responses would mislead, and give [retry.ErrOutcomeUnknown]
// instead: a 412 or 409 to a conditional write that an earlier attempt may have
// carried out, and a POST's redirect that cannot be parsed or would repeat its effect.
//
// A body is never buffered. It is sent again through req.GetBody, or if it is an *os.File
// of a regular file. Otherwise a request is repeated only if none of its body was read.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	policy, ok := req.Context().Value(policyKey{}).(*retry.Policy)
	if ok {
		// A request that a hook or Base makes with this context is another request.
		req = req.WithContext(context.WithValue(req.Context(), policyKey{}, nil))
	} else {
		policy = &t.Policy
	}
	if t.resumes(req) {
		req = withoutTransparentGzip(req)
	}
	x := &exchange{transport: t, policy: policy, req: req, body: newReplayableBody(req)}
	return x.run()
}

// CloseIdleConnections passes the call on to Base, if that has the method.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}

// validate checks the fields that apply to req, so that a mistake runs no hook.
func (t *Transport) validate(req *http.Request) error {
	if t.StallTimeout < 0 {
		return fmt.Errorf("%w: StallTimeout is %v; want 0 or more", retry.ErrInvalidPolicy, t.StallTimeout)
	}
	if t.hedges(req) {
		return hedging.Validate(t.Hedger.Extra, t.Hedger.After)
	}
	return nil
}

func (t *Transport) base() http.RoundTripper { return cmp.Or(t.Base, http.DefaultTransport) }
