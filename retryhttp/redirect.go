package retryhttp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/retry/retry"
)

var errRedirected = fmt.Errorf("%w of the request that was redirected here", retry.ErrOutcomeUnknown)

// followsUnsafe reports whether req is the GET that follows a POST, or the like,
// through a redirect. The GET itself may be repeated, but an enclosing loop would
// start again from the POST, on which the server has acted.
func followsUnsafe(req *http.Request) bool {
	for via := req.Response; via != nil && via.Request != nil; via = via.Request.Response {
		if !passesOn(via.StatusCode) && !safeToRepeat(via.Request) {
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
	acted := status >= http.StatusMovedPermanently && status <= http.StatusSeeOther || passesOn(status) && followsUnsafe(req)
	if !acted {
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
	err := errors.New("stopped after 10 redirects")
	if followsUnsafe(req) {
		return fmt.Errorf("%w: %w", errRedirected, err)
	}
	return err
}
