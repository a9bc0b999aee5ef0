package recognize

import (
	"strings"
	"time"

	"github.com/retry/retry/internal/retryafter"
)

func oauth2Type(t errorType) reader {
	if t.name == "RetrieveError" && t.under("golang.org/x/oauth2") || t.is("cloud.google.com/go/auth", "Error") {
		return readOAuth2
	}
	return nil
}

func readOAuth2(err error, _ Flags) Verdict {
	response := fieldOf(err, "Response")
	h := responseHeader(response)
	v, class := status(rankStatus, responseStatus(response), h), oauth2Class(stringOf(fieldOf(err, "ErrorCode")))
	switch {
	case class != Unknown && class != Permanent:
	case v.Class() == Overloaded: // some servers have no code for a rate limit, and send access_denied
		class = Unknown
	default:
		// The flow for service accounts leaves the code in the body, and Google may send it as the description.
		body := string(valueOf[[]byte](fieldOf(err, "Body")))
		for _, name := range append(jsonStrings(body, `"error"`), jsonStrings(body, `"error_description"`)...) {
			if passing := oauth2Class(name); passing != Unknown && passing != Permanent {
				class = passing
			}
		}
	}
	// Some servers send their error under a 200, so the wait does not depend on the status.
	return limitIfOverloaded(rankCode, class).after(retryafter.Read(h, time.Now).Wait).Over(v)
}

// oauth2Refused reports whether the first code in the text of an error is permanent. One inside a URL does not count.
func oauth2Refused(msg string) bool {
	for _, word := range strings.FieldsFunc(msg, func(r rune) bool { return strings.ContainsRune(" \"\\',:()", r) }) {
		if class := oauth2Class(word); class != Unknown {
			return class == Permanent
		}
	}
	return false
}

// oauth2Class knows the codes of RFC 6749, and of RFC 8628 for devices.
func oauth2Class(name string) Class {
	switch name {
	case "invalid_request", "invalid_client", "invalid_grant", "invalid_scope",
		"unauthorized_client", "unsupported_grant_type", "access_denied", "expired_token":
		return Permanent
	case "slow_down":
		return Overloaded
	case "temporarily_unavailable", "server_error", "authorization_pending",
		"internal_failure": // Google's
		return Transient
	}
	return Unknown
}
