package retryhttp

import (
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/retry/retry/internal/recognize"
)

// dispatch follows how far a request got. The error alone cannot tell: a hang-up
// or a timeout looks the same in the handshake as after the request.
type dispatch struct {
	req    *http.Request
	direct bool // Base is net/http's own, so the trace misses nothing

	asked, reused           atomic.Bool
	conns, written, answers atomic.Int32
	resent                  atomic.Bool // a send got no answer, and Base tried again
}

// dispatchWatched makes the round trip for a request that it matters to count.
//
// Over HTTP/2, net/http resends any request that has GetBody after a reset with
// PROTOCOL_ERROR, although the server may have acted. So it gets no GetBody,
// unless a key makes that harmless. Any other Base does, as it may need the body
// for a signature.
func dispatchWatched(base http.RoundTripper, req *http.Request) (*dispatch, *http.Response, error) {
	_, direct := base.(*http.Transport)
	withhold := direct && req.GetBody != nil && !hasKey(req)
	d := &dispatch{req: req, direct: direct}
	resp, err := d.send(base, withhold)

	// Without GetBody, net/http cannot replace a pooled connection that turns
	// out to be closing. That is routine, and should cost no attempt and no wait.
	if err != nil && withhold && d.reused.Load() && d.neverLeft(err) {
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

// neverLeft reports whether the request, which failed with err, provably had no effect.
func (d *dispatch) neverLeft(err error) bool {
	switch {
	case vouchedNotSent(err, d.req):
		return true
	case d.conns.Load() == 0:
		return d.asked.Load() || recognize.NeverSent(err) // Base may report nothing to the trace
	case recognize.RefusedOnceConnected(err):
		return true
	case d.resent.Load() || !d.direct && d.conns.Load() > 1:
		return false // err speaks of the last send alone: Base may have followed a redirect, or failed over
	case d.direct && d.written.Load() == 0 && d.req.Context().Err() == nil && !canceledTheOldWay(d.req):
		return true // unless it is cancelled, net/http returns only when it has stopped writing
	}
	return inChain(err, unprocessed)
}
