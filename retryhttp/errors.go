package retryhttp

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/redact"
	"github.com/retry/retry/internal/retryafter"
)

// StatusError is a response with a status of 400 or more. Its text holds the
// status, and whether the server said not to retry. The zero StatusError has no class and asks for no wait.
type StatusError struct {
	StatusCode int
	Header     http.Header
}

func init() {
	recognize.OpenStatusError = func(err error) (int, map[string][]string) {
		e := err.(*StatusError)
		return e.StatusCode, e.Header
	}
}

// Error returns text like "status 503 Service Unavailable".
func (e *StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("status %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
	if retryafter.ShouldRetry(e.Header).Forbidden {
		text += doNotRetryNote
	}
	return text
}

const doNotRetryNote = " (the server said not to retry)"

// HTTPStatusCode returns the status, from which retry.Classify takes the class.
func (e *StatusError) HTTPStatusCode() int { return e.StatusCode }

// RetryAfter returns the wait that Retry-After or a rate-limit header asks for: see
// https://github.com/retry/retry/blob/main/docs/http.md#retry-after-and-rate-limit-headers.
//
// It is 0 if there is none or its time has passed, and the longest Duration if it is
// too large to hold. A point in time counts from the Date header, or else from now.
func (e *StatusError) RetryAfter() time.Duration { return retryafter.Read(e.Header, time.Now).Wait }

// CheckResponse returns nil for a status below 400, and otherwise an error that
// wraps a *StatusError. It is for use inside [retry.Policy.Do], where reading the
// body is retried too. It neither reads nor closes the body.
//
// For a request that is not safe to repeat, the error also matches [retry.ErrOutcomeUnknown]
// if the server may have acted, as after a 5xx, a 408 or a redirect. Send such a request
// through NewClient with MaxAttempts 1: a plain client's network errors do not say that.
func CheckResponse(resp *http.Response) error {
	switch {
	case resp == nil:
		return fmt.Errorf("%w: the response is nil", retry.ErrInvalidPolicy)
	case resp.StatusCode < 400:
		return nil
	case resp.Request == nil:
		return statusError(resp)
	}
	err := statusError(resp)
	if f := sendInfoOf(resp); f.acted && !f.safe {
		err = outcomeUnknown(err)
	}
	return afterRedirects(resp.Request, describe(resp.Request, err))
}

func statusError(resp *http.Response) error {
	err := &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	if resp.StatusCode == http.StatusConflict && !sendInfoOf(resp).safe && !retryafter.ShouldRetry(resp.Header).Invited {
		return finalError{err} // Retry-After does not say that the conflict is with somebody else's request
	}
	return err
}

// finalError is permanent to the built-in table. A mark would also overrule classifiers.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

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
	// Base may have quoted the URL, or another that it went on to, or only a part.
	text := redact.Text(e.err)
	if e.url.User != nil {
		text = strings.ReplaceAll(text, e.url.User.String()+"@", "")
	}
	if e.url.RawQuery != "" {
		text = strings.ReplaceAll(text, "?"+e.url.RawQuery, "")
	}
	return escape(e.method + " " + bare + ": " + text)
}

// escape keeps a stranger's bytes, such as a proxy's reason phrase, from forging
// a line in a log or driving a terminal.
func escape(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if !strconv.IsPrint(r) || r == utf8.RuneError {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		text = text[size:]
	}
	return b.String()
}

// timeoutError is a net.Error, for url.Error and others that ask only the
// outermost error whether it is a timeout.
type timeoutError struct{ error }

func (e timeoutError) Unwrap() error { return e.error }
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }

// keepTimeout makes err a timeoutError if it wraps a timeout.
func keepTimeout(err error) error {
	if gaveUp, ok := err.(*retry.Error); ok && gaveUp.Timeout() || !ok && inspect.Of(err).Timeout() {
		return timeoutError{err}
	}
	return err
}

// rewordedError is err under another text.
type rewordedError struct {
	text string
	err  error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.err }
