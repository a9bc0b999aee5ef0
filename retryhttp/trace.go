package retryhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/retry/retry/internal/recognize"
)

// sendTrace follows how far a request got. The error alone cannot tell: a hang-up
// or a timeout looks the same in the handshake as after the request.
type sendTrace struct {
	req      *http.Request
	direct   bool  // Base is net/http's own, so the trace misses nothing
	settled  bool  // and it was not cancelled, so it had stopped writing when it failed
	passedOn int32 // sends that got a 307 or 308, which Base followed

	asked, reused           atomic.Bool
	conns, written, answers atomic.Int32
	resent                  atomic.Bool  // a send got no response, or a 303 or the like, and Base went on
	untouched               atomic.Bool  // Base has neither read the body nor called GetBody
	end                     atomic.Int32 // of the body

	// These are here to be allocated with the rest.
	hooks httptrace.ClientTrace
	body  heldBody
}

// What has become of the end of a body.
const (
	endOutOfReach = iota
	endHeld
	endWithheld
)

// sendTraced makes the round trip for a request that it matters to count.
//
// Over HTTP/2, net/http resends any request that has GetBody after a reset with
// PROTOCOL_ERROR, although the server may have acted. So it gets no GetBody,
// unless a key makes that harmless. Any other Base does, as it may need the body
// for a signature.
func sendTraced(ctx context.Context, base http.RoundTripper, req *http.Request) (*sendTrace, *http.Response, error) {
	d := &sendTrace{req: req, direct: isDirect(base)}
	withhold := d.direct && req.GetBody != nil && !hasKey(req)
	resp, err := d.send(ctx, base, withhold)

	// Without GetBody, net/http cannot replace a pooled connection that turns
	// out to be closing. That is routine, and should cost no attempt and no wait.
	if err != nil && withhold && d.reused.Load() && !d.mayHaveActed(nil, err) {
		again, bodyErr := *req, error(nil)
		if again.Body, bodyErr = req.GetBody(); bodyErr == nil {
			d = &sendTrace{req: &again, direct: true}
			resp, err = d.send(ctx, base, withhold)
		}
	}
	return d, resp, err
}

func isDirect(base http.RoundTripper) bool {
	_, ok := base.(*http.Transport)
	return ok
}

func (d *sendTrace) send(ctx context.Context, base http.RoundTripper, withholdGetBody bool) (*http.Response, error) {
	req := d.req.WithContext(httptrace.WithClientTrace(ctx, d.trace()))
	if !hasKey(req) {
		req.Header = hideBlankKeys(req.Header)
	}
	if withholdGetBody {
		req.GetBody = nil
	}
	d.holdEnd(req)
	resp, err := roundTrip(base, req)
	if err != nil {
		d.settled = d.direct && req.Context().Err() == nil && !canceledTheOldWay(req)
		if cause, ok := cannotRetryCause(err); ok && withholdGetBody {
			err = &rewordedError{cause, err} // its advice to define GetBody would mislead
		}
		return nil, err
	}
	if resp.Request == req || resp.Request == nil {
		resp.Request = d.req
	}
	// These are the redirects that Base has followed, even if it hid them from the trace.
	for via := resp.Request; via != nil && via.Response != nil && via.Response != req.Response; via = via.Response.Request {
		if d.passedOn++; !passesOn(via.Response.StatusCode) {
			d.resent.Store(true)
		}
	}
	return resp, nil
}

func (d *sendTrace) trace() *httptrace.ClientTrace {
	d.hooks = httptrace.ClientTrace{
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
	return &d.hooks
}

// beginSend forgets the sends that were answered before Base touched the body. They
// were of other requests, such as for a token.
func (d *sendTrace) beginSend() {
	if n := d.conns.Load(); d.answers.Load() == n && d.untouched.Load() && d.answers.CompareAndSwap(n, 0) {
		d.conns.Add(-n)
		d.written.Add(-n)
	} else if d.written.Load() > d.answers.Load() {
		d.resent.Store(true)
	}
}

// holdEnd makes it possible to withhold the end of req's body. The trace is no proof
// that a body was cut short: it reports late, and HTTP/1 writes on after a response.
func (d *sendTrace) holdEnd(req *http.Request) {
	_, seeks := req.Body.(io.Seeker)
	// net/http sends a small body with the headers, but only if it knows its type.
	atOnce := inMemory(req.Body) && req.ContentLength <= 4<<10 && req.Header.Get("Expect") == ""
	if !hasBody(req) || safeToRepeat(req) || atOnce && d.direct || seeks && !d.direct { // a Base that signs may seek
		return
	}
	if d.untouched.Store(true); !atOnce {
		d.end.Store(endHeld)
	}
	getBody, length := req.GetBody, cmp.Or(req.ContentLength, -1)
	d.body = heldBody{req.Body, d, length}
	req.Body = &d.body
	if getBody != nil {
		req.GetBody = func() (io.ReadCloser, error) {
			d.untouched.Store(false)
			body, err := getBody()
			if err != nil {
				return nil, err
			}
			return &heldBody{body, d, length}, nil
		}
	}
}

var nopCloserType = reflect.TypeOf(io.NopCloser(new(strings.Reader)))

// inMemory knows the bodies that http.NewRequest makes of bytes and strings.
func inMemory(body io.Reader) (ok bool) {
	if reflect.TypeOf(body) == nopCloserType {
		_, ok = reflect.ValueOf(body).Field(0).Interface().(interface{ Len() int })
	}
	return ok
}

// withholdEnd reports whether Base has not had the end of the body. Then it never will.
func (d *sendTrace) withholdEnd() bool {
	return d.end.CompareAndSwap(endHeld, endWithheld) || d.end.Load() == endWithheld
}

type heldBody struct {
	io.ReadCloser
	d    *sendTrace
	left int64 // negative if the length is unknown
}

func (b *heldBody) Read(p []byte) (int, error) {
	b.d.untouched.Store(false)
	n, err := b.ReadCloser.Read(p)
	if err != io.EOF && (b.left < 0 || int64(n) < b.left) {
		b.left -= int64(n)
	} else if !b.d.end.CompareAndSwap(endHeld, endOutOfReach) && b.d.end.Load() == endWithheld {
		return 0, http.ErrBodyReadAfterClose
	}
	return n, err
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
		// The second is "server closed idle connection" as it reads after a reset.
		return unprocessedText(recognize.PlainText(err)) || t == wrapType && strings.HasPrefix(err.Error(), "readLoopPeekFailLocked: ")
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

var wrapType = reflect.TypeOf(fmt.Errorf("%w", errors.ErrUnsupported))

// cannotRetryCause returns the text of the error after which HTTP/2 would have
// resent the request, had it had GetBody.
func cannotRetryCause(err error) (string, bool) {
	rest, ok := strings.CutPrefix(recognize.PlainText(err), "http2: Transport: cannot retry err [")
	cause, _, _ := strings.Cut(rest, "] after Request.Body was written")
	return cause, ok
}
