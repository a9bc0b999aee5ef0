package retryhttp

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/limit"
	"github.com/retry/retry/internal/steer"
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

// attempt sends the request once, and says what the policy should make of it.
func (x *exchange) attempt(ctx context.Context) error {
	req, err := x.body.attach(x.req)
	if err != nil {
		return retry.Stop(describe(x.req, err))
	}
	rejection, err := x.fetch(ctx, req, x.transport.Check)
	var class retry.Class // if the policy has been asked already
	switch {
	case err != nil:
		err = describe(x.req, err)
		if canceledTheOldWay(x.req) {
			return retry.Stop(err)
		}
	case x.resp.StatusCode == http.StatusPreconditionFailed && x.mayHaveActed && conditionalWrite(x.req):
		// Handed over as an answer, it would tell the caller that nothing was written.
		err = outcomeUnknown(statusError(x.resp))
		x.closeResponse()
		return describe(x.req, fmt.Errorf("%w, perhaps because an earlier attempt succeeded", err))
	case rejection != nil:
		class, err = x.judgeRejection(rejection)
	default:
		class, err = x.judgeStatus()
	}
	if err == nil {
		return nil
	}
	if x.body.spent() { // an enclosing loop may go on: it makes a new request, with a new body
		return retry.Stop(fmt.Errorf("%w (%w)", err, errBodySpent))
	}
	return &steer.Failure{Err: err, Class: inspect.Class(class)} // so that the classifier is asked once
}

// judgeStatus applies the built-in rules to the response. A nil error makes it an answer.
func (x *exchange) judgeStatus() (retry.Class, error) {
	status := x.resp.StatusCode
	if status < 400 {
		return retry.ClassUnknown, nil
	}
	err := statusFailure(x.req, x.resp)
	if status >= 500 {
		x.mayHaveActed = true
		return retry.ClassUnknown, err
	}
	p := *x.policy
	if status == http.StatusConflict && x.mayHaveActed && hasKey(x.req) {
		// The server is still at work on our own earlier send, and will replay its answer.
		p.Classify = retry.Chain(p.Classify, func(error) retry.Class { return retry.ClassTransient })
	}
	class := p.ClassOf(err)
	if class == retry.ClassPermanent {
		return class, nil // a 404 is an answer, and nothing to give up on
	}
	return class, err
}

// judgeRejection is judgeStatus for a response that Check has found fault with.
func (x *exchange) judgeRejection(rejection error) (retry.Class, error) {
	err := withResponseHint(rejection, x.resp)
	class := x.policy.ClassOf(describe(x.req, err))
	if class == retry.ClassPermanent && x.req.Context().Err() == nil && !errtree.Is(err, retry.ErrOutcomeUnknown) {
		return class, nil
	}
	if !vouchedNotSent(rejection, x.req) && !turnedAway(x.resp) {
		x.mayHaveActed = true
		if !safeToRepeat(x.req) {
			err = outcomeUnknown(err)
		}
	}
	return class, describe(x.req, err)
}

// turnedAway reports whether the built-in rules would repeat even a POST after resp.
func turnedAway(resp *http.Response) bool {
	return resp.StatusCode/100 == 4 && retry.Classify(statusError(resp)) != retry.ClassPermanent
}

// canceledTheOldWay reports whether req.Cancel has fired. Client.Timeout fires
// that and the context, in either order.
func canceledTheOldWay(req *http.Request) bool {
	select {
	case <-req.Cancel: //nolint:staticcheck // net/http still uses it
	default:
		return false
	}
	if limit.Left(req.Context(), nil) <= 0 {
		<-req.Context().Done() // so that the reason is the deadline
	}
	return true
}
