package retryhttp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/recognize"
)

// NotSent vouches that the server did not act on a request, so that even a POST
// may be repeated after err. Use it in a Base that fails before it sends, such as
// a circuit breaker or a token source, and in a Check that knows the API to have
// refused the request.
//
// It outranks what the Transport saw on the wire, but proves nothing from inside
// a joined error, or from inside another request's. It keeps err's text and
// class, and returns nil for nil.
func NotSent(err error) error {
	if err == nil {
		return nil
	}
	return &notSentError{err}
}

type notSentError struct{ err error }

func (e *notSentError) Error() string { return fmt.Sprint(e.err) }
func (e *notSentError) Unwrap() error { return e.err }

// vouchedNotSent reports whether err has a NotSent about req. One beneath the error of
// another request, such as one that Base or Check made afterwards, is about that.
func vouchedNotSent(err error, req *http.Request) (vouched bool) {
	inChain(err, func(part error) bool {
		_, vouched = part.(*notSentError)
		return vouched || aboutAnother(part, req)
	})
	return vouched
}

func aboutAnother(err error, req *http.Request) bool {
	switch e := err.(type) {
	case *requestError:
		return e.method != cmp.Or(req.Method, http.MethodGet) || e.url != req.URL
	case *url.Error:
		return !strings.EqualFold(e.Op, cmp.Or(req.Method, http.MethodGet)) || e.URL != req.URL.String()
	}
	return false
}

// unprocessed reports whether err itself is one of net/http's ways to say that
// the server never took up a request that had a connection. It exports none of them.
func unprocessed(err error) bool {
	if cause, ok := cannotRetryCause(err); ok {
		return unprocessedText(cause)
	}
	switch t := reflect.TypeOf(err); t.PkgPath() + "." + t.Name() {
	case "net/http.nothingWrittenError":
		return true
	case "net/http.http2StreamError", "net/http/internal/http2.StreamError", "golang.org/x/net/http2.StreamError":
		return unprocessedText(err.Error())
	case ".": // a pointer, as from errors.New and fmt.Errorf
		return unprocessedText(recognize.PlainText(err)) || closedWhileIdle(err)
	}
	return false
}

func unprocessedText(text string) bool {
	if stream, ok := strings.CutPrefix(text, "stream error: stream ID "); ok {
		return strings.HasPrefix(strings.TrimLeft(stream, "0123456789"), "; REFUSED_STREAM") // RFC 9113, section 8.7
	}
	// Both texts about GOAWAY are for streams above the last that the server took.
	return text == "http2: Transport received Server's graceful shutdown GOAWAY" ||
		strings.HasPrefix(text, "http2: Transport received GOAWAY from server ErrCode:") ||
		text == "http: server closed idle connection" // seen before the request was given to the connection
}

// closedWhileIdle knows "server closed idle connection" as it reads after a reset.
func closedWhileIdle(err error) bool {
	return reflect.TypeOf(err) == wrapType && strings.HasPrefix(err.Error(), "readLoopPeekFailLocked: ")
}

var wrapType = reflect.TypeOf(fmt.Errorf("%w", errors.ErrUnsupported))

// cannotRetryCause returns the text of the error after which HTTP/2 would have
// resent the request, had it had GetBody.
func cannotRetryCause(err error) (string, bool) {
	rest, ok := strings.CutPrefix(recognize.PlainText(err), "http2: Transport: cannot retry err [")
	cause, _, _ := strings.Cut(rest, "] after Request.Body was written")
	return cause, ok
}

// inChain reports whether err, or what it wraps, satisfies is. It does not look
// into a join, of which another part may have got through.
func inChain(err error, is func(error) bool) (found bool) {
	errtree.Any(err, func(part error) bool {
		_, join := part.(interface{ Unwrap() []error })
		found = is(part)
		return found || join
	})
	return found
}
