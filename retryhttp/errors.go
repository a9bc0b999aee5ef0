package retryhttp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/httphint"
)

// StatusError is a response with a status of 400 or more. Its text holds the
// status alone. The zero StatusError has no class and no hint.
type StatusError struct {
	StatusCode int
	Header     http.Header
}

// Error returns text like "status 503 Service Unavailable".
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
}

// HTTPStatusCode returns the status, from which retry.Classify takes the class.
func (e *StatusError) HTTPStatusCode() int { return e.StatusCode }

// RetryAfter returns the wait that the headers ask for. The first of these that
// can be read counts: Retry-After-Ms or X-Ms-Retry-After-Ms; Retry-After; and
// RateLimit-Reset or X-RateLimit-Reset, if its -Remaining header is 0.
// "X-Should-Retry: false" raises the result to 5 minutes.
//
// It is 0 if there is no hint or its time has passed, and the longest Duration
// if it is too large to hold. A point in time counts from the response's Date
// header, or from the system clock if there is none.
func (e *StatusError) RetryAfter() time.Duration { return httphint.Wait(e.Header, time.Now()) }

// CheckResponse returns nil for a status below 400, and otherwise an error that
// wraps a *StatusError. It is for use inside [retry.Policy.Do], where reading the
// body is retried too. It neither reads nor closes the body.
//
// For a request that is not safe to repeat, a 5xx also matches
// [retry.ErrOutcomeUnknown], and so does any failure after such a request was
// answered with a redirect. Send such a request through a client from NewClient,
// with MaxAttempts 1: a plain client's hang-up does not say that the outcome is unknown.
func CheckResponse(resp *http.Response) error {
	switch {
	case resp == nil:
		return fmt.Errorf("%w: the response is nil", retry.ErrInvalidPolicy)
	case resp.StatusCode < 400:
		return nil
	case resp.Request == nil:
		return &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	case followsUnsafe(resp.Request):
		return fmt.Errorf("%w: %w", errRedirected, statusFailure(resp.Request, resp))
	}
	return statusFailure(resp.Request, resp)
}

func statusFailure(req *http.Request, resp *http.Response) error {
	var err error = &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	if resp.StatusCode >= 500 && !safeToRepeat(req) {
		err = outcomeUnknown(err)
	}
	return describe(req, err)
}

// requestError says which request failed, without its secrets.
type requestError struct {
	method string
	url    *url.URL
	err    error
}

func describe(req *http.Request, err error) error {
	return &requestError{cmp.Or(req.Method, http.MethodGet), cmp.Or(req.URL, &url.URL{}), err}
}

func (e *requestError) Unwrap() error { return e.err }

func (e *requestError) Error() string {
	bare := (&url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path}).String()
	text := fmt.Sprint(e.err)
	// A Base transport may have quoted the URL in its own error, or another that it went on to.
	if inner := new(url.Error); errors.As(e.err, &inner) && inner != nil {
		withoutQuery, _, _ := strings.Cut(inner.URL, "?")
		text = strings.ReplaceAll(text, strconv.Quote(inner.URL), strconv.Quote(withoutQuery))
	}
	if e.url.User != nil {
		text = strings.ReplaceAll(text, e.url.User.String()+"@", "")
	}
	if e.url.RawQuery != "" {
		text = strings.ReplaceAll(text, "?"+e.url.RawQuery, "")
	}
	return e.method + " " + bare + ": " + text
}

// timeoutError is a net.Error, for url.Error and others that ask only the
// outermost error whether it is a timeout.
type timeoutError struct{ error }

func (e timeoutError) Unwrap() error { return e.error }
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }
