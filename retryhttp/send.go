package retryhttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
)

// fetch sets x.resp to the response to req, and returns what check, if there is
// one, has against it. Both happen within the attempt's limits.
func (x *exchange) fetch(attempt context.Context, req *http.Request, check func(*http.Response) error) (rejection, err error) {
	x.resp, x.failed = nil, nil
	req = x.conn.avoid(req, x.transport)
	base, safe := x.transport.base(), safeToRepeat(req)
	var detached *detachedContext // nil if the attempt's context is the request's
	ctx := req.Context()
	if p := x.policy; x.continuing || p.AttemptTimeout != 0 || p.Budget != 0 || p.BeforeAttempt != nil {
		detached, req = detach(attempt, req)
		ctx = req.Context()
	} else if !safe && !isDirect(base) { // it may fail and leave its send running, which only a context of our own can stop
		detached = stoppable(ctx)
		ctx = detached.Context
	}
	var sent *sendTrace // nil if nothing depends on how far the request got
	switch {
	case x.transport.hedges(req):
		x.resp, err = sendHedged(x.transport, x.policy, req) //nolint:bodyclose // before a wait, by run or by the caller
	case safe && !hasKey(req) && !mayRefuseItself(req, http.StatusPreconditionFailed):
		x.resp, err = roundTrip(base, req) //nolint:bodyclose // likewise
	default:
		sent, x.resp, err = sendTraced(ctx, base, req) //nolint:bodyclose // likewise
		x.actedBefore = x.acted || sent.resent.Load()
	}
	if err == nil && x.resp.StatusCode != http.StatusSwitchingProtocols {
		sendInfo{safe, x.acted || sent != nil && sent.mayHaveActed(x.resp, nil)}.attach(x.resp)
		x.resp.Body = watchForStalls(x.resp.Body, x.transport.StallTimeout)
		if check != nil {
			rejection = preview(x.resp, check)
		}
	}
	ended := detached.release(x.resp)
	x.acted = x.acted || sent != nil && sent.mayHaveActed(x.resp, cmp.Or(err, rejection))
	if x.late = ended != nil; x.late || rejection != nil && deadline.Err(x.req.Context()) != nil {
		err = x.afterEnd(cmp.Or(ended, context.Cause(x.req.Context())), rejection, err)
	}
	x.conn.observe(x.resp, cmp.Or(err, rejection)) // a check may have met a stall
	return rejection, err
}

// afterEnd returns the failure, if any, of a fetch whose context has ended for this
// cause. A response has lost its body, but may be all that the caller can get.
func (x *exchange) afterEnd(cause, rejection, err error) error {
	switch {
	case errtree.Is(err, context.Canceled):
		return cause // a timeout must not pass for a cancellation
	case err != nil:
		return err
	case x.continuing, safeToRepeat(x.req) && deadline.Err(x.req.Context()) == nil, // another attempt can do better
		rejection != nil && inspect.OfAttempt(rejection, cause).OnlyContextEnd(): // Check did not get to the end
		defer x.closeResponse()
		if x.resp.StatusCode >= 400 {
			return withRetryAfter(cause, x.resp)
		}
		return cause
	}
	return nil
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

// detachedContext lets a request be limited by a context that will not outlive it, such
// as an attempt's. Sending the request with that context itself would break the
// response's body when the attempt returns.
//
// It has the short-lived one's values, and ends
// with it until release. It always ends with the request's own.
type detachedContext struct {
	context.Context
	cancel context.CancelCauseFunc
	short  context.Context
	values context.Context // of short, without its end
	stop   func() bool     // nil if short is the request's own
}

func detach(short context.Context, req *http.Request) (*detachedContext, *http.Request) {
	t := stoppable(req.Context())
	t.short, t.values = short, deadline.Detach(short)
	t.stop = deadline.OnDone(short, func() { t.cancel(context.Cause(short)) })
	return t, req.WithContext(t)
}

// stoppable is detach where the request's own context is the only limit. Send with its Context.
func stoppable(request context.Context) *detachedContext {
	t := &detachedContext{short: request}
	t.Context, t.cancel = context.WithCancelCause(request)
	return t
}

// Value implements context.Context.
func (t *detachedContext) Value(key any) any {
	if value := t.values.Value(key); value != nil {
		return value
	}
	return t.Context.Value(key) // which is also how package context finds the cause
}

// release lets the body of resp, if there is one, live until it is closed. It returns
// why the short-lived context has ended, if it has, and so has broken that body.
func (t *detachedContext) release(resp *http.Response) (cause error) {
	if t == nil {
		return nil
	}
	if t.stop == nil && deadline.Err(t.short) != nil || t.stop != nil && !t.stop() {
		cause = context.Cause(t.short)
	}
	if cause != nil || resp == nil {
		t.cancel(cause)
	} else {
		resp.Body = wrapBody(resp.Body, t.cancel, false)
	}
	return cause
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

// observe takes in the outcome of a request, or of a read of its response.
func (c *connState) observe(resp *http.Response, err error) {
	switch {
	case resp != nil && resp.StatusCode == http.StatusMisdirectedRequest:
		*c = connMisdirected
	case err != nil && *c != connRetired && inspect.Of(err).Timeout() && !recognize.NeverSent(err):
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
