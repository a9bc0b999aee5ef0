package retryhttp

import (
	"net/http"

	"github.com/retry/retry/internal/recognize"
)

// connState is what the last request has shown about its connection, which
// net/http would otherwise give to every retry.
type connState uint8

const (
	connFine        connState = iota
	connSilent                // it timed out, which leaves an HTTP/2 connection in the pool
	connMisdirected           // status 421: it leads to the wrong server
	connRetired               // the request had Close set, so no other will use it
)

// observe takes in the outcome of a request, or of a read of its answer.
func (c *connState) observe(resp *http.Response, err error) {
	switch {
	case resp != nil && resp.StatusCode == http.StatusMisdirectedRequest:
		*c = connMisdirected
	case err != nil && *c != connRetired && timedOut(err) && !recognize.NeverSent(err):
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
