package retryhttp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/limit"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/steer"
)

// exchange is the state of one RoundTrip.
type exchange struct {
	base   http.RoundTripper
	policy *retry.Policy
	req    *http.Request
	body   requestBody
	resp   *http.Response // of the last attempt, until it is discarded or handed over
}

func (x *exchange) run() (*http.Response, error) {
	defer x.cleanUp() // also after a panic
	p := *x.policy
	p.OnRetry = x.onRetry
	err := p.Do(x.req.Context(), x.attempt)

	gaveUp, _ := err.(*retry.Error)
	if err == nil || x.endsOnResponse(gaveUp) {
		resp := x.resp
		x.resp = nil
		x.body.handOver()
		return resp, nil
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

func (x *exchange) cleanUp() {
	if x.resp != nil {
		x.resp.Body.Close()
	}
	x.body.close()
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

// attempt sends the request once, and says what the policy should make of it.
func (x *exchange) attempt(ctx context.Context) error {
	req, err := x.body.attach(x.req)
	if err != nil {
		return lastAttempt(describe(x.req, err))
	}
	x.resp, err = x.send(ctx, req) //nolint:bodyclose // by onRetry, cleanUp or the caller
	var class retry.Class
	switch {
	case err != nil:
		err = describe(x.req, err)
		if x.canceledTheOldWay() {
			return lastAttempt(err)
		}
	case x.resp.StatusCode < 400:
		return nil
	case x.resp.StatusCode < 500:
		err = statusFailure(x.req, x.resp)
		if class = x.policy.ClassOf(err); class == retry.ClassPermanent {
			return nil // a 404 is an answer, and nothing to give up on
		}
	default:
		err = statusFailure(x.req, x.resp)
	}
	if x.body.spent() {
		return lastAttempt(fmt.Errorf("%w (%w)", err, errBodySpent))
	}
	return &steer.Failure{Err: err, Class: recognize.Class(class)} // so that the classifier is asked once
}

// lastAttempt stops this loop only. An enclosing one makes a new request, with a new body.
func lastAttempt(err error) error { return &steer.Failure{Err: err, Class: recognize.Permanent} }

// canceledTheOldWay reports whether req.Cancel has fired. Client.Timeout fires
// that and the context, in either order.
func (x *exchange) canceledTheOldWay() bool {
	select {
	case <-x.req.Cancel: //nolint:staticcheck // net/http still uses it
	default:
		return false
	}
	if limit.Left(x.req.Context(), nil) <= 0 {
		<-x.req.Context().Done() // so that the reason is the deadline
	}
	return true
}

// send makes the round trip, within the attempt's context.
func (x *exchange) send(attempt context.Context, req *http.Request) (*http.Response, error) {
	var watch *dispatch // nil if repeating does no harm
	if !safeToRepeat(req) {
		watch, req = watchDispatch(req)
	}

	var resp *http.Response
	var release func()
	var err error
	if x.policy.AttemptTimeout == 0 && x.policy.Budget == 0 {
		resp, err = x.roundTrip(req)
	} else {
		resp, release, err = x.roundTripWithin(attempt, req)
	}
	if err != nil {
		return nil, watch.judge(err)
	}
	unsafe := watch != nil || followsUnsafe(req)
	if unsafe && resp.Request == nil {
		resp.Request = req // for CheckResponse
	}
	if unsafe || release != nil {
		resp.Body = wrapBody(resp.Body, release, unsafe)
	}
	return resp, nil
}

// roundTripWithin ties the request to the attempt only until the headers arrive.
// The attempt's context is cancelled when it returns, which would break the
// body. The caller calls release when the body is closed.
func (x *exchange) roundTripWithin(attempt context.Context, req *http.Request) (resp *http.Response, release func(), err error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	untie := limit.OnDone(attempt, func() { cancel(context.Cause(attempt)) })
	resp, err = x.roundTrip(req.WithContext(ctx))
	if untie() && err == nil {
		return resp, func() { cancel(nil) }, nil
	}
	cancel(nil)
	if err == nil { // the headers came, but too late to save the body
		resp.Body.Close()
		err = context.Canceled
	}
	if attempt.Err() != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(attempt) // a timeout must not pass for a cancellation
	}
	return nil, nil, err
}

// roundTrip calls Base, and does for its result what http.Client would have.
func (x *exchange) roundTrip(req *http.Request) (*http.Response, error) {
	resp, err := x.base.RoundTrip(req)
	if header, ok := err.(tls.RecordHeaderError); ok && string(header.RecordHeader[:]) == "HTTP/" {
		err = http.ErrSchemeMismatch
	}
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, retry.Permanent(fmt.Errorf("%T returned neither a response nor an error", x.base))
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}
