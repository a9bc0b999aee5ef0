package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/steer"
)

// exchange is the state of one run of the policy: a RoundTrip, or the requests
// that mend one break in a resumed body. The life of a request:
//
//  1. RoundTrip picks the policy, and run has it call attempt until it ends.
//  2. attempt gets a body that no other attempt reads (requestbody.go).
//  3. fetch sends it within the attempt's limits (send.go): hedged if it is a read
//     (hedge.go), and traced if a second send could matter (safety.go, trace.go).
//  4. Check sees the response (check.go), and mayHaveActed weighs the evidence (acted.go).
//  5. judge makes the response final, or a failure for the policy to classify.
//  6. Before each wait, the response is discarded.
//  7. handOver gives the caller the last response, with a body that knows of
//     stalls (responsebody.go) and breaks (resume.go).
type exchange struct {
	transport *Transport
	policy    *retry.Policy
	req       *http.Request
	body      *replayableBody // the request's body, if it has no GetBody
	resp      *http.Response  // of the last attempt, until it is discarded or handed over
	failed    *failedResponse // holds resp once the policy may discard it
	conn      connState

	last        error       // the last attempt's failure
	lastClass   retry.Class // and its class, if the policy was asked
	late        bool        // its context ended before it did
	bodySent    bool        // Base has the request's own body, and the duty to close it
	acted       bool        // the server may have acted on some send
	actedBefore bool        // on one before the last
	continuing  bool        // the requests are for the rest of a body
}

func (x *exchange) run() (resp *http.Response, _ error) {
	defer func() { // also after a panic
		x.closeResponse()
		if x.body != nil {
			x.body.finish(resp != nil)
		} else if hasBody(x.req) && !x.bodySent {
			x.req.Body.Close()
		}
	}()
	if err := x.transport.validate(x.req); err != nil {
		return nil, err
	}
	err := x.policy.Do(x.req.Context(), x.attempt)

	gaveUp, _ := err.(*retry.Error)
	if err == nil || x.endsOnResponse(gaveUp) {
		return x.handOver()
	}
	if err = afterRedirects(x.req, err); gaveUp != nil && gaveUp.Timeout() {
		err = timeoutError{err}
	}
	return nil, err
}

// endsOnResponse reports whether the caller gets the last response instead of gaveUp.
func (x *exchange) endsOnResponse(gaveUp *retry.Error) bool {
	if !x.hasResponse() || gaveUp == nil || gaveUp.GiveUpErr != nil {
		return false
	}
	// Below 400 only Check has failed it, and the caller would take it for a success.
	showsFailure := x.resp.StatusCode >= 400 && !x.late && x.req.Context().Err() == nil
	return showsFailure || x.policy.ClassOf(retry.Mark(x.last, x.lastClass)) == retry.ClassPermanent
}

// handOver makes the last response the caller's.
func (x *exchange) handOver() (*http.Response, error) {
	resp := x.resp
	if x.transport.resumes(x.req) {
		resp.Body = resumable(x, resp)
	}
	if !safeToRepeat(x.req) || followsUnsafe(x.req) {
		if f := sendInfoOf(resp); passesOn(resp.StatusCode) && f.acted && !f.safe && !x.policy.RetryOutcomeUnknown {
			return nil, x.failure(fmt.Errorf("status %d came after an earlier send", resp.StatusCode)) // http.Client would send it again
		}
		if err := brokenRedirect(x.req, resp); err != nil {
			return nil, err
		}
		resp.Body = wrapBody(resp.Body, nil, true)
	}
	x.resp = nil
	return resp, nil
}

func (x *exchange) closeResponse() {
	if x.hasResponse() {
		x.resp.Body.Close()
		x.resp = nil
	}
}

// failedResponse is what the policy needs to discard a response. If it were given
// the exchange, that would be on the heap for every request.
type failedResponse struct {
	resp      *http.Response
	body      *replayableBody
	discarded bool
}

// hasResponse reports whether the last attempt got one, and forgets it if it has been discarded.
func (x *exchange) hasResponse() bool {
	if x.failed != nil && x.failed.discarded {
		x.resp, x.failed = nil, nil
	}
	return x.resp != nil
}

func (x *exchange) leftover() *failedResponse {
	f := &failedResponse{body: x.body}
	if x.hasResponse() {
		f.resp = x.resp
	}
	x.failed = f
	return f
}

// Discard frees the connection, which the user's OnRetry may want.
func (f *failedResponse) Discard(ctx context.Context, spare time.Duration) {
	// If Base has only just begun to read a one-shot body, no attempt can follow,
	// and the caller will want this response.
	if f.body.intact(true) && f.resp != nil {
		f.discarded = true
		discard(ctx, f.resp, spare/2)
	}
}

// attempt sends the request once, and says what the policy should make of it.
func (x *exchange) attempt(ctx context.Context) error {
	req, err := x.withBody()
	if err != nil {
		return retry.Stop(x.failure(err))
	}
	var class retry.Class // if the policy has been asked already, so that it is asked only once
	if rejection, sendErr := x.fetch(ctx, req, x.transport.Check); sendErr == nil {
		class, err = x.judge(rejection)
	} else if err = x.failure(sendErr); canceledTheOldWay(x.req) {
		return retry.Stop(err)
	}
	if err == nil {
		return nil
	}
	x.last, x.lastClass = err, class
	if !x.body.intact(false) { // an enclosing loop may go on: it makes a new request, with a new body
		return retry.Stop(fmt.Errorf("%w (%w)", err, errBodySpent))
	}
	stalled := x.transport.StallTimeout != 0 && errtree.Is(err, errStalled)
	return &steer.Result{Err: err, Class: inspect.Class(class), Unhealthy: stalled, Leftover: x.leftover()}
}

// judge applies the rules to the response, and to what Check has against it. A
// nil error makes the response final.
func (x *exchange) judge(rejection error) (_ retry.Class, err error) {
	status, policy := x.resp.StatusCode, x.policy
	switch {
	case status == http.StatusPreconditionFailed && x.actedBefore && mayRefuseItself(x.req, status):
		return retry.ClassUnknown, x.metItself()
	case rejection == (*retry.Error)(nil): // a mistake, which the response would hide
		x.closeResponse()
		return retry.ClassPermanent, x.failure(errors.New("Transport.Check returned a nil *retry.Error instead of nil"))
	case rejection != nil:
		err = withRetryAfter(rejection, x.resp)
		if f := inspect.Of(err); f.OutcomeUnknown || f.Deferred != 0 { // the response may be fine, but Check could not tell
			return retry.ClassUnknown, x.failure(err)
		}
	case status < 400:
		return retry.ClassUnknown, nil
	case status >= 500:
		return retry.ClassUnknown, x.failure(statusError(x.resp))
	case status == http.StatusConflict && x.actedBefore && hasKey(x.req):
		// The server is still at work on our own earlier send, and will replay its response.
		waiting := *policy
		waiting.Classify = retry.Chain(policy.Classify, func(error) retry.Class { return retry.ClassTransient })
		policy = &waiting
		fallthrough
	default:
		err = statusError(x.resp)
	}
	switch class := policy.ClassOf(describe(x.req, err)); {
	case class != retry.ClassPermanent:
		return class, x.failure(err)
	case x.actedBefore && mayRefuseItself(x.req, status):
		return retry.ClassUnknown, x.metItself()
	}
	return retry.ClassPermanent, nil // a 404 is nothing to give up on
}

// failure says which request failed with err, and whether it may have taken effect.
func (x *exchange) failure(err error) error {
	if x.acted && !safeToRepeat(x.req) {
		err = outcomeUnknown(err)
	}
	return describe(x.req, err)
}

// metItself replaces a refusal that our own earlier send may have caused. As a
// response, it would tell the caller that nothing was written.
func (x *exchange) metItself() error {
	defer x.closeResponse()
	return describe(x.req, fmt.Errorf("%w, perhaps because an earlier attempt succeeded", outcomeUnknown(statusError(x.resp))))
}

// canceledTheOldWay reports whether req.Cancel has fired. Client.Timeout fires
// that and the context, in either order.
func canceledTheOldWay(req *http.Request) bool {
	select {
	case <-req.Cancel: //nolint:staticcheck // net/http still uses it
	default:
		return false
	}
	if deadline.Left(req.Context(), nil) <= 0 {
		<-req.Context().Done() // so that the reason is the deadline
	}
	return true
}
