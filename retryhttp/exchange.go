package retryhttp

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/limit"
)

// exchange is the state of one run of the policy: a RoundTrip, or the requests
// that mend one break in a resumed body.
type exchange struct {
	transport *Transport
	policy    *retry.Policy
	req       *http.Request
	body      requestBody
	resp      *http.Response // of the last attempt, until it is discarded or handed over

	continuing   bool // the requests are for the rest of a body
	mayHaveActed bool // the server may have acted on a send whose answer we lack
	conn         connState
}

func (x *exchange) run() (*http.Response, error) {
	defer x.cleanUp() // also after a panic
	if d := x.transport.StallTimeout; d < 0 {
		return nil, fmt.Errorf("%w: StallTimeout is %v; want 0 or more", retry.ErrInvalidPolicy, d)
	}
	p := *x.policy
	p.OnRetry = x.onRetry
	err := p.Do(x.req.Context(), x.attempt)

	gaveUp, _ := err.(*retry.Error)
	if err == nil || x.endsOnResponse(gaveUp) {
		return x.handOver()
	}
	if followsUnsafe(x.req) {
		err = fmt.Errorf("%w: %w", errRedirected, err)
	}
	if gaveUp != nil && gaveUp.Timeout() {
		err = timeoutError{err}
	}
	return nil, err
}

// endsOnResponse reports whether the caller gets the last response instead of gaveUp.
func (x *exchange) endsOnResponse(gaveUp *retry.Error) bool {
	return x.resp != nil && gaveUp != nil && gaveUp.GiveUpErr == nil && x.req.Context().Err() == nil
}

// handOver makes the last response the caller's.
func (x *exchange) handOver() (*http.Response, error) {
	resp := x.resp
	unsafe := !safeToRepeat(x.req) || followsUnsafe(x.req)
	if unsafe {
		if resp.Request == nil {
			resp.Request = x.req // for CheckResponse
		}
		if err := brokenRedirect(x.req, resp); err != nil {
			return nil, err
		}
	}
	if x.transport.resumes(x.req) {
		resp.Body = resumable(x, resp)
	}
	if unsafe {
		resp.Body = wrapBody(resp.Body, nil, true)
	}
	x.resp = nil
	x.body.handOver()
	return resp, nil
}

func (x *exchange) cleanUp() {
	x.closeResponse()
	x.body.close()
}

func (x *exchange) closeResponse() {
	if x.resp != nil {
		x.resp.Body.Close()
		x.resp = nil
	}
}

// onRetry frees the connection first, since the user's hook may want it.
func (x *exchange) onRetry(ctx context.Context, failed retry.Attempt, wait time.Duration) {
	// If Base has only just begun to read a one-shot body, no attempt can follow,
	// and the caller will want this response.
	if x.body.recall() && x.resp != nil {
		discard(ctx, x.resp, x.slack(failed, wait)/2)
		x.resp = nil
	}
	if x.policy.OnRetry != nil {
		x.policy.OnRetry(ctx, failed, wait)
	}
}

// slack returns the time to spare before the retry no longer fits its limits.
func (x *exchange) slack(failed retry.Attempt, wait time.Duration) time.Duration {
	left := limit.None
	if x.policy.Budget > 0 {
		left = x.policy.Budget - failed.Elapsed
	}
	if x.policy.Clock == nil {
		left = min(left, limit.Left(x.req.Context(), nil))
	}
	return left - wait
}
