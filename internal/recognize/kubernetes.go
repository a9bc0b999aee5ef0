package recognize

import (
	"strings"
	"time"
)

func kubernetesType(t errorType) reader {
	if !t.is("k8s.io/apimachinery/pkg/api/errors", "StatusError") {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		s := fieldOf(err, "ErrStatus")
		statusCode, seconds := intOf(field(s, "Code")), intOf(field(s, "Details", "RetryAfterSeconds"))
		class := kubernetesClass(stringOf(field(s, "Reason")), statusCode)
		if statusCode == 403 && strings.HasSuffix(stringOf(field(s, "Message")), "forbidden: not yet ready to handle request") {
			class = Transient // from an admission plug-in, while the server starts
		}
		v := status(rankStatus, statusCode, nil)
		if seconds > 0 && (class == Permanent || class == Unknown && v.Class() == Permanent) {
			class = Transient // the server expects a retry, as when a generated name was taken
			if statusCode == 403 {
				class = Overloaded
			}
		}
		return limitIfOverloaded(rankCode, class).after(time.Duration(seconds) * time.Second).Over(v)
	}
}

func kubernetesClass(reason string, statusCode int) Class {
	switch reason {
	case "Conflict", "ServerTimeout", "Timeout":
		return Transient
	case "TooManyRequests":
		return Overloaded
	case "AlreadyExists", "NotFound", "Forbidden", "Unauthorized", "Invalid", "BadRequest", "Gone", "Expired":
		return Permanent
	}
	if statusCode == 409 { // as the library's own IsConflict has it
		return Transient
	}
	return Unknown
}
