package retryhttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/limit"
	"github.com/retry/retry/internal/recognize"
)

// fetch sets x.resp to the answer to req, and returns what check, if there is
// one, has against it. Both happen within the attempt's limits.
func (x *exchange) fetch(attempt context.Context, req *http.Request, check func(*http.Response) error) (rejection, err error) {
	req = x.conn.avoid(req, x.transport)
	var tie *tether // nil if the attempt's context is the request's
	if p := x.policy; x.continuing || p.AttemptTimeout != 0 || p.Budget != 0 || p.BeforeAttempt != nil {
		tie, req = newTether(attempt, req)
	}
	var sent *dispatch // nil if nothing depends on how far the request got
	switch {
	case x.transport.hedges(req):
		x.resp, err = sendHedged(x.transport, x.policy, req) //nolint:bodyclose // by onRetry, cleanUp or the caller
	case safeToRepeat(req) && !hasKey(req) && !conditionalWrite(req):
		x.resp, err = roundTrip(x.transport.base(), req) //nolint:bodyclose // likewise
	default:
		sent, x.resp, err = sendTraced(x.transport.base(), req) //nolint:bodyclose // likewise
	}
	if err == nil && x.resp.StatusCode != http.StatusSwitchingProtocols {
		x.resp.Body = watchForStalls(x.resp.Body, x.transport.StallTimeout)
		if check != nil {
			rejection = preview(x.resp, check)
		}
	}
	if sent != nil {
		x.actedBefore = x.actedBefore || x.acted || sent.resent.Load()
		x.acted = sent.mayHaveActed(x.resp, cmp.Or(err, rejection))
	}
	answered := err == nil
	x.resp, err = tie.untie(x.resp, err)           //nolint:bodyclose // likewise
	x.conn.observe(x.resp, cmp.Or(err, rejection)) // a check may have met a stall
	x.acted = x.acted || answered && err != nil
	return rejection, err
}

// roundTrip calls base, and does for its result what http.Client would have.
func roundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	if header, ok := err.(tls.RecordHeaderError); ok && string(header.RecordHeader[:]) == "HTTP/" {
		err = http.ErrSchemeMismatch
	}
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, retry.Permanent(fmt.Errorf("%T returned neither a response nor an error", base))
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}

// tether ties a request to a context that will not outlive it, such as an
// attempt's. Sending the request with that context itself would break the
// response's body when the attempt returns.
//
// It is the request's new context: it has the short-lived one's values, and ends
// with it until untie. It always ends with the request's own.
type tether struct {
	context.Context
	cancel context.CancelCauseFunc
	short  context.Context
	values context.Context // of short, without its end
	stop   func() bool
}

func newTether(short context.Context, req *http.Request) (*tether, *http.Request) {
	t := &tether{short: short, values: limit.Detach(short)}
	t.Context, t.cancel = context.WithCancelCause(req.Context())
	t.stop = limit.OnDone(short, func() { t.cancel(context.Cause(short)) })
	return t, req.WithContext(t)
}

// Value implements context.Context.
func (t *tether) Value(key any) any {
	if value := t.values.Value(key); value != nil {
		return value
	}
	return t.Context.Value(key) // which is also how package context finds the cause
}

// untie takes the outcome of the request, and lets its body live until it is
// closed. If the short-lived context has ended, that is the outcome instead.
func (t *tether) untie(resp *http.Response, err error) (*http.Response, error) {
	if t == nil {
		return resp, err
	}
	if t.stop() && err == nil {
		resp.Body = wrapBody(resp.Body, t.cancel, false)
		return resp, nil
	}
	t.cancel(nil)
	if err == nil { // the headers came, but too late to save the body
		resp.Body.Close()
		err = context.Canceled
	}
	if limit.Err(t.short) != nil && errtree.Is(err, context.Canceled) {
		err = context.Cause(t.short) // a timeout must not pass for a cancellation
	}
	return nil, err
}

// connState is what the last request has shown about its connection, which
// net/http would otherwise give to every retry.
type connState uint8

const (
	connFine        connState = iota
	connSilent                // it timed out, which leaves an HTTP/2 connection in the pool
	connMisdirected           // status 421: it leads to the wrong server
	connRetired               // the request had Close set, so no other will use it
)

// observe takes in the outcome of a request, or of a read of its answer.
func (c *connState) observe(resp *http.Response, err error) {
	switch {
	case resp != nil && resp.StatusCode == http.StatusMisdirectedRequest:
		*c = connMisdirected
	case err != nil && *c != connRetired && timedOut(err) && !recognize.NeverSent(err):
		*c = connSilent
	}
}

// avoid returns req, or a copy that steers clear of a bad connection.
//
// A request with Close set may still get that connection, but is the last that
// does, and the other streams on it run to their end. Closing the idle
// connections spares even that request, but costs every host its pool, so it is
// for the rare 421 and not for timeouts, which come in crowds.
func (c *connState) avoid(req *http.Request, t *Transport) *http.Request {
	// An Upgrade goes over HTTP/1, where a timeout closes the connection anyway, and
	// "Connection: close" would spoil its handshake.
	if *c == connFine || *c == connRetired || *c == connSilent && req.Header.Get("Upgrade") != "" {
		*c = connFine
		return req
	}
	if *c == connMisdirected {
		t.CloseIdleConnections()
	}
	*c = connRetired
	last := *req
	last.Close = true
	return &last
}
