package retryhttp

import (
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/recognize"
)

// safeToRepeat reports whether sending req twice does no more than sending it once.
func safeToRepeat(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	// As in net/http, a key with a nil value counts, although it is not sent.
	_, key := req.Header["Idempotency-Key"]
	_, xKey := req.Header["X-Idempotency-Key"]
	return key || xKey
}

func outcomeUnknown(err error) error { return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err) }

var errRedirected = fmt.Errorf("%w of the request that was redirected here", retry.ErrOutcomeUnknown)

// followsUnsafe reports whether req is the GET that follows a POST, or the like,
// through a redirect. The GET itself may be repeated, but an enclosing loop would
// start again from the POST, on which the server has acted.
func followsUnsafe(req *http.Request) bool {
	for via := req.Response; via != nil && via.Request != nil; via = via.Request.Response {
		passedOn := via.StatusCode == http.StatusTemporaryRedirect || via.StatusCode == http.StatusPermanentRedirect
		if !passedOn && !safeToRepeat(via.Request) {
			return true
		}
	}
	return false
}

// dispatch follows whether a request got a connection. The error alone cannot
// tell: a hang-up or a timeout looks the same in the handshake as after the request.
type dispatch struct{ asked, connected atomic.Bool }

func watchDispatch(req *http.Request) (*dispatch, *http.Request) {
	d := &dispatch{}
	return d, req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { d.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { d.connected.Store(true) },
	}))
}

// judge makes err match ErrOutcomeUnknown, unless the request provably never
// left, or is safe to repeat and so has a nil d.
func (d *dispatch) judge(err error) error {
	if d == nil || d.neverLeft(err) {
		return err
	}
	return outcomeUnknown(err)
}

func (d *dispatch) neverLeft(err error) bool {
	switch {
	case d.connected.Load():
		// A failed dial proves nothing now: Base may have followed a redirect, or failed over.
		return recognize.RefusedOnceConnected(err)
	case d.asked.Load():
		return true
	}
	return recognize.NeverSent(err) // Base reports nothing to the trace
}
