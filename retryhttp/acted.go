package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/retryafter"
)

// mayHaveActed reports whether the server may have acted on the request. err is
// the failure of Base or, if there is a response, of Check. The answer is yes
// unless there is one of these proofs. All but the first speak of one send, and so
// prove nothing if Base has made an earlier one, to fail over or follow a redirect.
//
//   - NotSent, which is the user's word.
//   - A 307 or 308 asks for the same request elsewhere (RFC 9110, section 15.4).
//   - A 4xx blames the request (section 15.5). If Check has found another meaning
//     in it, only one that says to come back counts. 408 and 499 do not: Twirp,
//     connect and timeout middlewares send them after the handler has run.
//   - A 529 with "X-Should-Retry: true" is how Anthropic's API sheds load before any work.
//   - A 408 came before the end of the body, which is now withheld (section 15.5.9).
//   - Base got no connection, by the trace or by the kind of error.
//   - The peer refused the handshake, which TLS 1.3 tells late (RFC 8446, section 4.4.2.4).
//   - net/http wrote no headers, and has stopped writing (its mapRoundTripError and waitDone).
//   - net/http says that the server never took the request: see unprocessed.
func (d *sendTrace) mayHaveActed(resp *http.Response, err error) bool {
	switch {
	case vouchedNotSent(err, d.req):
		return resp != nil && d.resent.Load() // Check has seen only the last send
	case d.resent.Load(), !d.direct && d.conns.Load()-d.passedOn > 1:
		return true
	case resp != nil:
		switch status := resp.StatusCode; {
		case status == http.StatusRequestTimeout:
			return d.conns.Load() == 0 || !d.withholdEnd()
		case status == 529:
			return !retryafter.ShouldRetry(resp.Header).Invited
		case status/100 == 4 && status != 499:
			return err != nil && retry.Classify(statusError(resp)) == retry.ClassPermanent
		}
		return err != nil || !passesOn(resp.StatusCode)
	case d.conns.Load() == 0:
		return !d.asked.Load() && !recognize.NeverSent(err) // Base may report nothing to the trace
	case d.answers.Load() > 0:
		return true
	}
	unwritten := d.settled && d.written.Load() == 0
	return !unwritten && !recognize.RefusedOnceConnected(err) && !errtree.InChain(err, unprocessed)
}

// sendInfo is what CheckResponse and the next hop of a redirect must know about a
// response. Its Request cannot tell them: that is Base's copy, and only the last.
type sendInfo struct{ safe, acted bool }

// sendInfoKey names the request, so that another with its context inherits nothing.
type sendInfoKey struct{ *http.Request }

// attach has sendInfoOf return f for resp.
func (f sendInfo) attach(resp *http.Response) {
	if req := resp.Request; resp.StatusCode >= 300 && (!f.safe || !sendInfoOf(resp).safe) {
		resp.Request = new(http.Request)
		*resp.Request = *req.WithContext(context.WithValue(req.Context(), sendInfoKey{resp.Request}, f))
	}
}

func sendInfoOf(resp *http.Response) sendInfo {
	if resp.Request == nil {
		return sendInfo{safe: true}
	}
	if f, ok := resp.Request.Context().Value(sendInfoKey{resp.Request}).(sendInfo); ok {
		return f
	}
	return sendInfo{safeToRepeat(resp.Request), new(sendTrace).mayHaveActed(resp, nil)}
}

// NotSent declares that the server did not act on a request, so that even a POST may
// be repeated after err. Use it in a Base that fails before it sends, such as a circuit
// breaker or a token source, and in a Check that knows the API to have refused the request.
//
// It overrules what the Transport saw on the wire, except that Check cannot speak for a
// send that Base lost or followed a 303 from. It proves nothing from inside a joined
// error, or another request's. It keeps err's text and class, and returns nil for nil.
func NotSent(err error) error {
	if err == nil {
		return nil
	}
	return &notSentError{err}
}

type notSentError struct{ err error }

func (e *notSentError) Error() string { return fmt.Sprint(e.err) }
func (e *notSentError) Unwrap() error { return e.err }

// vouchedNotSent reports whether err has a NotSent about req. One beneath the error of
// another request, such as one that Base or Check made afterwards, is about that.
func vouchedNotSent(err error, req *http.Request) (vouched bool) {
	errtree.InChain(err, func(part error) (stop bool) {
		switch e := part.(type) {
		case *requestError:
			return e.method != cmp.Or(req.Method, http.MethodGet) || e.url != req.URL
		case *url.Error:
			return !strings.EqualFold(e.Op, cmp.Or(req.Method, http.MethodGet)) || e.URL != req.URL.String()
		}
		_, vouched = part.(*notSentError)
		return vouched
	})
	return vouched
}
