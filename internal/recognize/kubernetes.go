package recognize

import "time"

func kubernetesType(t errorType) reader {
	if !t.is("k8s.io/apimachinery/pkg/api/errors", "StatusError") {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		s := fieldOf(err, "ErrStatus")
		statusCode, seconds := intOf(field(s, "Code")), intOf(field(s, "Details", "RetryAfterSeconds"))
		return code(kubernetesClass(stringOf(field(s, "Reason")), statusCode)).after(time.Duration(seconds) * time.Second).
			Over(status(rankStatus, statusCode, nil))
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
