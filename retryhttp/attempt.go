package retryhttp

import (
	"context"
	"fmt"
	"net/http"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/limit"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/steer"
)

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
