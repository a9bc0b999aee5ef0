package retryhttp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/recognize"
)

// mayHaveActed reports whether the server may have acted on the request. err is
// the failure of Base or, if there is a response, of Check. The answer is yes
// unless there is one of these proofs:
//
//   - NotSent, which is the user's word.
//   - A 4xx blames the request (RFC 9110, section 15.5). If Check has found
//     another meaning in it, only one that says to come back counts.
//   - Base got no connection, by the trace or by the kind of error.
//   - The peer refused the handshake, which TLS 1.3 tells late (RFC 8446, section 4.4.2.4).
//   - net/http wrote no headers, and has stopped writing (its mapRoundTripError and waitDone).
//   - net/http says that the server never took the request: see unprocessed.
func (d *dispatch) mayHaveActed(resp *http.Response, err error) bool {
	switch {
	case vouchedNotSent(err, d.req):
		return false
	case resp != nil:
		return resp.StatusCode/100 != 4 || err != nil && retry.Classify(statusError(resp)) == retry.ClassPermanent
	case d.conns.Load() == 0:
		return !d.asked.Load() && !recognize.NeverSent(err) // Base may report nothing to the trace
	case recognize.RefusedOnceConnected(err):
		return false
	case d.resent.Load() || !d.direct && d.conns.Load() > 1:
		return true // err speaks of the last send alone: Base may have followed a redirect, or failed over
	case d.direct && d.written.Load() == 0 && d.req.Context().Err() == nil && !canceledTheOldWay(d.req):
		return false // unless it is cancelled, net/http returns only when it has stopped writing
	}
	return !inChain(err, unprocessed)
}

// dispatch follows how far a request got. The error alone cannot tell: a hang-up
// or a timeout looks the same in the handshake as after the request.
type dispatch struct {
	req    *http.Request
	direct bool // Base is net/http's own, so the trace misses nothing

	asked, reused           atomic.Bool
	conns, written, answers atomic.Int32
	resent                  atomic.Bool // a send got no answer, and Base tried again
}

// sendTraced makes the round trip for a request that it matters to count.
//
// Over HTTP/2, net/http resends any request that has GetBody after a reset with
// PROTOCOL_ERROR, although the server may have acted. So it gets no GetBody,
// unless a key makes that harmless. Any other Base does, as it may need the body
// for a signature.
func sendTraced(base http.RoundTripper, req *http.Request) (*dispatch, *http.Response, error) {
	_, direct := base.(*http.Transport)
	withhold := direct && req.GetBody != nil && !hasKey(req)
	d := &dispatch{req: req, direct: direct}
	resp, err := d.send(base, withhold)

	// Without GetBody, net/http cannot replace a pooled connection that turns
	// out to be closing. That is routine, and should cost no attempt and no wait.
	if err != nil && withhold && d.reused.Load() && !d.mayHaveActed(nil, err) {
		if body, bodyErr := req.GetBody(); bodyErr == nil {
			again := *req
			again.Body = body
			d = &dispatch{req: &again, direct: direct}
			resp, err = d.send(base, withhold)
		}
	}
	return d, resp, err
}

func (d *dispatch) send(base http.RoundTripper, withholdGetBody bool) (*http.Response, error) {
	req := d.req.WithContext(httptrace.WithClientTrace(d.req.Context(), d.trace()))
	if !hasKey(req) {
		req.Header = hideBlankKeys(req.Header)
	}
	if withholdGetBody {
		req.GetBody = nil
	}
	resp, err := roundTrip(base, req)
	if err == nil && resp.Request == req {
		resp.Request = d.req
	}
	if cause, ok := cannotRetryCause(err); ok && withholdGetBody {
		err = &rewordedError{cause, err} // its advice to define GetBody would mislead
	}
	return resp, err
}

func (d *dispatch) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GetConn: func(string) {
			d.beginSend()
			d.asked.Store(true)
		},
		GotConn: func(conn httptrace.GotConnInfo) {
			d.beginSend() // HTTP/2 does not always call GetConn
			d.conns.Add(1)
			d.reused.Store(conn.Reused)
		},
		WroteHeaders:         func() { d.written.Add(1) },
		GotFirstResponseByte: func() { d.answers.Add(1) },
	}
}

func (d *dispatch) beginSend() {
	if d.written.Load() > d.answers.Load() {
		d.resent.Store(true)
	}
}

// hideBlankKeys respells a blank idempotency key in lower case. It is still
// sent, but net/http no longer takes it as leave to resend the request.
func hideBlankKeys(header http.Header) http.Header {
	for _, name := range keyHeaders {
		if values, ok := header[name]; ok {
			header = header.Clone()
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
	return header
}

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
