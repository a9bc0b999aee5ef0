package retryhttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"

	"github.com/retry/retry"
)

// fetch sets x.resp to the answer to req, and returns what check, if there is
// one, has against it. Both happen within the attempt's limits.
func (x *exchange) fetch(attempt context.Context, req *http.Request, check func(*http.Response) error) (rejection, err error) {
	req = x.conn.avoid(req, x.transport)
	var tie *tether // nil if the attempt's context is the request's
	if p := x.policy; x.continuing || p.AttemptTimeout != 0 || p.Budget != 0 || p.BeforeAttempt != nil {
		tie, req = newTether(attempt, req)
	}
	var delivered bool
	x.resp, delivered, err = x.send(req) //nolint:bodyclose // by onRetry, cleanUp or the caller
	if err == nil && x.resp.StatusCode != http.StatusSwitchingProtocols {
		x.resp.Body = watchForStalls(x.resp.Body, x.transport.StallTimeout)
		if check != nil {
			rejection = preview(x.resp, check)
		}
	}
	x.resp, err = tie.untie(x.resp, err)           //nolint:bodyclose // likewise
	x.conn.observe(x.resp, cmp.Or(err, rejection)) // a check may have met a stall

	if err != nil && delivered {
		x.mayHaveActed = true
		if !safeToRepeat(req) {
			err = outcomeUnknown(err)
		}
	}
	return rejection, err
}

// send makes the round trip. delivered is false if the server provably did not
// get the request, and also where nothing depends on knowing.
func (x *exchange) send(req *http.Request) (resp *http.Response, delivered bool, err error) {
	if x.transport.hedges(req) {
		resp, err = sendHedged(x.transport, x.policy, req)
		return resp, false, err
	}
	if safeToRepeat(req) && !hasKey(req) && !conditionalWrite(req) {
		resp, err = roundTrip(x.transport.base(), req)
		return resp, false, err
	}
	d, resp, err := dispatchWatched(x.transport.base(), req)
	if d.resent.Load() {
		x.mayHaveActed = true
	}
	return resp, err == nil || !d.neverLeft(err), err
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
