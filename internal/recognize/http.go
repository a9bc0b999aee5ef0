package recognize

import "errors"

func httpClass(err error) Class {
	switch e := err.(type) {
	case interface{ HTTPStatusCode() int }:
		return statusClass(e.HTTPStatusCode())
	case interface{ StatusCode() int }:
		return statusClass(e.StatusCode())
	}
	return Unknown
}

func statusClass(status int) Class {
	switch status {
	case 429, 503:
		return Overloaded
	case 408, 425, 500, 502, 504:
		return Transient
	case 501, 505:
		return Permanent
	}
	if status/100 == 4 {
		return Permanent
	}
	return Unknown
}

// httpText knows the requests that net/http refuses to send.
func httpText(msg string) Class {
	return permanentIf(msg,
		`unsupported protocol scheme "`,
		"http: server gave HTTP response to HTTPS client",
		"http: no Host in request URL",
		"http: nil Request.",
		"net/http: invalid header ",
		"net/http: invalid trailer ",
		"net/http: invalid method ",
		unwritableURL)
}

const unwritableURL = "net/http: can't write control character in Request.URL"

// RefusedOnceConnected reports whether an error that came after a connection was
// made still proves that the server saw no request. In TLS 1.3 the verdict on a
// client's certificate arrives that late.
func RefusedOnceConnected(err error) bool {
	for ; !IsNil(err); err = errors.Unwrap(err) {
		if alertClass(err) == Permanent || plainText(err) == unwritableURL {
			return true
		}
	}
	return false
}

// NeverSent reports whether an error from an HTTP transport proves that the
// server saw no request. Joined errors prove nothing: one part may have got through.
func NeverSent(err error) bool {
	for ; !IsNil(err); err = errors.Unwrap(err) {
		if IsDial(err) || tlsClass(err) == Permanent || httpText(plainText(err)) == Permanent {
			return true
		}
	}
	return false
}
