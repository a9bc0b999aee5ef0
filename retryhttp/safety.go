package retryhttp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retry/retry"
)

// safeToRepeat reports whether sending req twice does no more than sending it once.
// Any other request is repeated only if mayHaveActed, in acted.go, says no.
func safeToRepeat(req *http.Request) bool {
	return onlyReads(req.Method) || idempotentWrite(req.Method) || hasKey(req)
}

// onlyReads lists the methods that IANA's registry calls safe.
func onlyReads(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY", "PROPFIND", "REPORT", "SEARCH":
		return true
	}
	return false
}

// idempotentWrite lists the others that it calls idempotent, which are all but
// POST, PATCH, CONNECT and LOCK. A method that is not registered may do anything.
func idempotentWrite(method string) bool {
	switch method {
	case http.MethodPut, http.MethodDelete,
		"ACL", "BASELINE-CONTROL", "BIND", "CHECKIN", "CHECKOUT", "COPY", "LABEL", "LINK", "MERGE", "MKACTIVITY",
		"MKCALENDAR", "MKCOL", "MKREDIRECTREF", "MKWORKSPACE", "MOVE", "ORDERPATCH", "PROPPATCH", "REBIND", "UNBIND",
		"UNCHECKOUT", "UNLINK", "UNLOCK", "UPDATE", "UPDATEREDIRECTREF", "VERSION-CONTROL":
		return true
	}
	return false
}

func isGet(req *http.Request) bool { return req.Method == "" || req.Method == http.MethodGet }

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// plainRead reports whether req has no body and asks for no other protocol.
func plainRead(req *http.Request) bool { return !hasBody(req) && req.Header.Get("Upgrade") == "" }

var keyHeaders = [...]string{"Idempotency-Key", "X-Idempotency-Key"}

// hasKey reports whether req is a write with an idempotency key. As in net/http,
// a nil value counts, although it is not sent. A blank one does not: it comes
// from a variable that was never set, and no server can tell requests apart by it.
func hasKey(req *http.Request) bool {
	if onlyReads(req.Method) {
		return false
	}
	for _, name := range keyHeaders {
		values, ok := req.Header[name]
		if ok && (len(values) == 0 || slices.ContainsFunc(values, notBlank)) {
			return true
		}
	}
	return false
}

func notBlank(s string) bool { return strings.TrimSpace(s) != "" }

// mayRefuseItself reports whether req, once it has succeeded, may get this status
// for its own precondition. That is a 412 for If-Match and its kin, for a vendor's
// such as X-Goog-If-Generation-Match, and for WebDAV's If and Overwrite. A condition
// that nothing be there may also get a 409, as it does from Azure's storage.
func mayRefuseItself(req *http.Request, status int) bool {
	if onlyReads(req.Method) {
		return false
	}
	for name := range req.Header {
		creates := strings.HasSuffix(name, "If-None-Match") || strings.HasSuffix(name, "Overwrite")
		conditional := creates || name == "If" || strings.HasPrefix(name, "If-") || strings.Contains(name, "-If-")
		if conditional && status == http.StatusPreconditionFailed || creates && status == http.StatusConflict {
			return true
		}
	}
	return false
}

// outcomeUnknown has the words that the built-in table looks for in what http.Client.Timeout leaves of an error.
func outcomeUnknown(err error) error { return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err) }

// afterRedirects adds to err, a failure of req, that an unsafe request led to req.
func afterRedirects(req *http.Request, err error) error {
	if followsUnsafe(req) {
		return fmt.Errorf("%w of the request that was redirected here: %w", retry.ErrOutcomeUnknown, err)
	}
	return err
}

// followsUnsafe reports whether req is the GET that follows a POST, or the like,
// through a redirect. The GET itself may be repeated, but an enclosing loop would
// start again from the POST, on which the server has acted.
func followsUnsafe(req *http.Request) bool {
	for via := req.Response; via != nil && via.Request != nil; via = via.Request.Response {
		if f := sendInfoOf(via); f.acted && !f.safe {
			return true
		}
	}
	return false
}

// passesOn reports whether a redirect asks for the same request elsewhere, and
// so says that this server has not acted.
func passesOn(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// brokenRedirect is for an unsafe request, or one that follows it. It fails a
// redirect that http.Client is about to fail, as the client's own error would
// not keep an enclosing loop from starting again.
func brokenRedirect(req *http.Request, resp *http.Response) error {
	status := resp.StatusCode
	if acted := status >= http.StatusMovedPermanently && status <= http.StatusSeeOther || passesOn(status) && followsUnsafe(req); !acted {
		return nil
	}
	if _, err := url.Parse(resp.Header.Get("Location")); err == nil {
		return nil
	}
	return describe(req, outcomeUnknown(retry.Permanent(fmt.Errorf("status %d has a Location that cannot be parsed", status))))
}

// checkRedirect has http.Client's default limit, and knows what a POST leaves behind.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) < 10 {
		return nil
	}
	return afterRedirects(req, errors.New("stopped after 10 redirects"))
}
