package recognize

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

var googleTexts = []text{
	{is: "storage: object doesn't exist", class: Permanent},
	{is: "storage: bucket doesn't exist", class: Permanent},
}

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
	v.RetryAfter = max(v.RetryAfter, googleJSONWait(valueOf[[]any](fieldOf(err, "Details"))))

	body := stringOf(fieldOf(err, "Body"))
	reasons, items := jsonStrings(body, `"reason"`), fieldOf(err, "Errors") // only the body has the reason in an ErrorInfo
	for i := range lengthOf(items) {
		reasons = append(reasons, stringOf(field(items.Index(i), "Reason")))
	}
	for _, reason := range reasons {
		switch reason {
		case "backendError", "internalError", "jobBackendError", "jobInternalError": // BigQuery sends these under a 400 too
			if !v.Has(retriedStatus) {
				v = v.Over(code(Transient))
			}
		default:
			v = v.Over(vendorCode(reason, v.Flags))
		}
	}
	if statusCode == 409 && slices.Contains(jsonStrings(body, `"status"`), "ABORTED") { // ALREADY_EXISTS has that status too
		return v.Over(code(Transient))
	}
	return v
}

func googleJSONWait(details []any) time.Duration {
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
	wait := protoDuration(valueOf[int64](field(delay, "Seconds")), int64(intOf(field(delay, "Nanos"))))

	if e, ok := err.(interface{ HTTPCode() int }); ok && e.HTTPCode() > 0 {
		return status(rankStatusField, e.HTTPCode(), nil).after(wait)
	}
	return readGRPCStatus(err, 0).after(wait)
}
