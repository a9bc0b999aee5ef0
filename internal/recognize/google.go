package recognize

import (
	"reflect"
	"strings"
	"time"
)

func googleType(t errorType) reader {
	switch {
	case t.is("google.golang.org/api/googleapi", "Error"):
		return readGoogleREST
	case t.name == "APIError" && t.under("github.com/googleapis/gax-go"):
		return readGoogleAPIError
	}
	return nil
}

func readGoogleREST(err error, _ Flags) Verdict {
	statusCode := intOf(fieldOf(err, "Code"))
	v := status(rankStatus, statusCode, valueOf[header](fieldOf(err, "Header")))
	v.Hint = max(v.Hint, googleJSONHint(valueOf[[]any](fieldOf(err, "Details"))))

	items := fieldOf(err, "Errors")
	for i := range lengthOf(items) {
		if reason := stringOf(field(items.Index(i), "Reason")); reason == "rateLimitExceeded" || reason == "userRateLimitExceeded" {
			return v.Over(code(Overloaded))
		}
	}
	if statusCode == 409 && isAborted(stringOf(fieldOf(err, "Body"))) { // ALREADY_EXISTS has that status too
		return v.Over(code(Transient))
	}
	return v
}

// isAborted looks for "status": "ABORTED" in JSON. A decoder would weigh on every
// program, and a message cannot imitate the pair, as its quotes are escaped.
func isAborted(body string) bool {
	for {
		_, rest, found := strings.Cut(body, `"status"`)
		if !found {
			return false
		}
		if strings.HasPrefix(strings.TrimLeft(rest, ": \t\r\n"), `"ABORTED"`) {
			return true
		}
		body = rest
	}
}

func googleJSONHint(details []any) time.Duration {
	for _, detail := range details {
		members, _ := detail.(map[string]any)
		if name, _ := members["@type"].(string); strings.HasSuffix(name, "/"+retryInfoName) {
			delay, _ := members["retryDelay"].(string)
			wait, _ := time.ParseDuration(delay)
			return wait
		}
	}
	return 0
}

// readGoogleAPIError reads a second view of a REST or gRPC error. That error may
// lie above it, below it or nowhere, and knows more, so this one ranks low.
func readGoogleAPIError(err error, _ Flags) Verdict {
	delay := field(call(reflect.ValueOf(err).MethodByName("Details")), "RetryInfo", "RetryDelay")
	hint := protoDuration(valueOf[int64](field(delay, "Seconds")), int64(intOf(field(delay, "Nanos"))))

	if e, ok := err.(interface{ HTTPCode() int }); ok && e.HTTPCode() > 0 {
		return status(rankStatusField, e.HTTPCode(), nil).after(hint)
	}
	grpcStatus := call(reflect.ValueOf(err).MethodByName("GRPCStatus"))
	class, _ := grpcClass(codeName(grpcStatus))
	return ranked(rankConvention, class).after(hint)
}
