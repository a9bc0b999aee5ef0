package recognize

import (
	"reflect"
	"strings"
	"time"

	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/retryafter"
)

// header is an http.Header.
type header = map[string][]string

// status judges a response. h may be nil.
func status(rank answer, statusCode int, h header) Verdict {
	return statusUnder(0, rank, statusCode, h)
}

func statusUnder(above Flags, rank answer, statusCode int, h header) Verdict {
	if statusCode < 400 || statusCode > 599 {
		return Verdict{}
	}
	class, flags := statusClass(statusCode), failedStatus
	mayBeLimit, conflict := statusCode == 403 || statusCode == 413, statusCode == 409
	var advice retryafter.Advice
	if above&ClassOnly == 0 || mayBeLimit || conflict {
		advice = retryafter.Read(h, time.Now)
	} else {
		advice = retryafter.ShouldRetry(h)
	}
	switch {
	case mayBeLimit && advice.Limited:
		class = Overloaded
	case advice.Invited && (class == Unknown || class == Permanent),
		conflict && advice.Limited && advice.Explicit && !advice.Forbidden: // a real conflict can use up the last of a quota
		class = Transient
	}

	if class != Permanent {
		flags |= retriedStatus
	}
	if advice.Limited || advice.Invited {
		flags |= HasRetryAfter
	}
	if statusCode >= 500 {
		flags |= serverStatus
	} else if statusCode == 400 {
		flags |= badRequest
	}
	if advice.Forbidden {
		flags |= DoNotRetry
	} else if class == Overloaded && statusCode < 500 {
		flags |= RateLimit
	}
	return ranked(rank, class).with(flags).after(advice.Wait)
}

func statusClass(statusCode int) Class {
	switch statusCode {
	case 429, 503, 529:
		return Overloaded
	case 408, 425, 500, 502, 504,
		520, 521, 522, 523, 524, // an edge proxy got no answer from the origin
		421: // the wrong server, so another connection can help
		return Transient
	case 501, 505,
		511: // a captive portal wants a person to log in
		return Permanent
	}
	if statusCode/100 == 4 {
		return Permanent
	}
	return Unknown
}

// responseHeader returns the headers of an *http.Response, or of a struct that embeds one.
func responseHeader(response reflect.Value) header { return valueOf[header](field(response, "Header")) }

func responseStatus(response reflect.Value) int { return intOf(field(response, "StatusCode")) }

func httpType(t errorType) reader {
	switch {
	case t.under("net/http"), t.under("golang.org/x/net/http2"):
		// net/http has a copy of the second package, with a prefix on each name.
		if name := strings.TrimPrefix(t.name, "http2"); name == "GoAwayError" || name == "StreamError" {
			return always(cause(Dropped))
		}
		if t.is("net/http", "timeoutError") {
			return readClientTimeout
		}
	case isStatusError(t):
		return readStatusError
	case t.is(retryhttp, "finalError"): // a status that only a safe request may retry
		return always(code(Permanent))
	case t.is(retryhttp, "requestError"): // our own url.Error
		return always(Verdict{Flags: httpRequest})
	}
	return nil
}

const retryhttp = "github.com/retry/retry/retryhttp"

func isStatusError(t errorType) bool { return t.is(retryhttp, "StatusError") }

// OpenStatusError returns the fields of a *retryhttp.StatusError. That package sets it, as this one cannot import net/http.
var OpenStatusError func(error) (statusCode int, h map[string][]string)

// readStatusError goes through the headers once at most. The general rules would do so twice.
func readStatusError(err error, above Flags) Verdict {
	statusCode, h := OpenStatusError(err)
	if v := statusUnder(above, rankStatus, statusCode, h); v.Has(failedStatus) {
		return v
	}
	return Verdict{}.after(err.(retryAfterer).RetryAfter())
}

// readClientTimeout reads what http.Client.Timeout puts in place of a transport's error, keeping only its text.
func readClientTimeout(err error, _ Flags) (v Verdict) {
	if strings.Contains(err.Error(), "outcome unknown") {
		v.Flags = OutcomeUnknown
	}
	return v
}

const unwritableURL = "net/http: can't write control character in Request.URL"

var httpTexts = []text{
	// Requests that net/http refuses to send.
	{starts: `unsupported protocol scheme "`, class: Permanent, flags: neverSent | Transport},
	{starts: "http: server gave HTTP response to HTTPS client", class: Permanent, flags: neverSent | Transport},
	{starts: "http: no Host in request URL", class: Permanent, flags: neverSent | Transport},
	{starts: "http: nil Request.", class: Permanent, flags: neverSent | Transport},
	{starts: "net/http: invalid header ", class: Permanent, flags: neverSent | Transport},
	{starts: "net/http: invalid trailer ", class: Permanent, flags: neverSent | Transport},
	{starts: "net/http: invalid method ", class: Permanent, flags: neverSent | Transport},
	{starts: unwritableURL, class: Permanent, flags: neverSent | Transport},

	// Redirects that the client refuses to follow.
	{starts: "stopped after ", read: readRedirectLimit},
	{starts: `failed to parse Location header "`, class: Permanent, flags: Transport},

	{is: "http: server closed idle connection", class: Dropped},
	{is: "http2: client connection lost", class: Dropped},
	{is: "http2: client conn is closed", class: Dropped},
	{starts: "http2: Transport received Server's graceful shutdown GOAWAY", class: Dropped},
	{starts: "http2: Transport received GOAWAY from server", class: Dropped},
	{starts: "http2: Transport: cannot retry err [", class: Dropped}, // a GOAWAY or a reset, as text
}

// readRedirectLimit takes any number, as a CheckRedirect often copies the default's words.
func readRedirectLimit(_ error, msg string, _ Flags) Verdict {
	if strings.TrimLeft(strings.TrimPrefix(msg, "stopped after "), "0123456789") == " redirects" {
		return cause(Permanent).with(Transport)
	}
	return Verdict{}
}

// RefusedOnceConnected reports whether an error that came after a connection was
// made still proves that the server saw no request. In TLS 1.3 the verdict on a
// client's certificate arrives that late.
func RefusedOnceConnected(err error) bool {
	return errtree.InChain(err, func(part error) bool { return isRefusingAlert(part) || PlainText(part) == unwritableURL })
}

// NeverSent reports whether an error from an HTTP transport proves that the
// server saw no request. Joined errors prove nothing: one part may have got through.
func NeverSent(err error) bool {
	return errtree.InChain(err, func(part error) bool { return Read(part, 0).Has(Dial | neverSent) })
}
