package recognize

// The general rules read the conventions that client libraries share, so that one
// which nobody listed is judged right too. None calls the Error method.

import (
	"fmt"
	"reflect"
	"strings"
	"time"
)

type (
	retryAfterer     interface{ RetryAfter() time.Duration }
	doNotRetrier     interface{ DoNotRetry() bool }
	stringCoder      interface{ Code() string }
	httpStatusCoder  interface{ HTTPStatusCode() int }
	statusCoder      interface{ StatusCode() int }
	errorCoder       interface{ ErrorCode() string }
	retryabler       interface{ Retryable() bool }
	retryableErrorer interface{ RetryableError() bool }
	temporarier      interface{ Temporary() bool }
)

// outcomeUnknownType knows Spanner's error for a commit that got no answer.
func outcomeUnknownType(t errorType) reader {
	if t.name != "TransactionOutcomeUnknownError" {
		return nil
	}
	return always(Verdict{Flags: OutcomeUnknown})
}

// doNotRetryMethod is how retrygrpc, which cannot import this package, passes on a server's trailer.
func doNotRetryMethod(t errorType) reader {
	if !implements[doNotRetrier](t) {
		return nil
	}
	return func(err error, _ Flags) (v Verdict) {
		if err.(doNotRetrier).DoNotRetry() {
			v.Flags = DoNotRetry
		}
		return v
	}
}

func retryAfterMethod(t errorType) reader {
	if !implements[retryAfterer](t) || isStatusError(t) {
		return nil
	}
	return func(err error, _ Flags) Verdict { return Verdict{}.after(err.(retryAfterer).RetryAfter()) }
}

// retryAfterField takes a zero wait for no opinion, as one type often serves every status.
func retryAfterField(t errorType) reader {
	path := t.findField(func(name string, t reflect.Type) bool {
		return name == "RetryAfter" && pointee(t) == reflect.TypeFor[time.Duration]()
	})
	if path == nil {
		return nil
	}
	readStatus := anyStatus(t)
	return func(err error, above Flags) Verdict {
		wait := reflect.Indirect(path.in(err))
		if !wait.IsValid() || wait.Int() <= 0 {
			return Verdict{}
		}
		v := ranked(rankConvention, Overloaded).after(time.Duration(wait.Int()))
		if above&serverStatus != 0 || readStatus != nil && readStatus(err, above).Has(serverStatus) {
			return v
		}
		return v.with(RateLimit)
	}
}

// anyStatus finds an HTTP status in a method, a field or a response, and its headers beside it.
func anyStatus(t errorType) reader {
	statusField := t.findField(func(name string, t reflect.Type) bool {
		return (name == "StatusCode" || name == "HTTPStatusCode") && reflect.Zero(t).CanInt()
	})
	vagueField := t.findField(func(name string, t reflect.Type) bool { return name == "Status" && reflect.Zero(t).CanInt() })
	responseFields := t.findFields(func(_ string, t reflect.Type) bool { return isResponse(describe(t)) })
	if statusField == nil && vagueField == nil && responseFields == nil && !implements[httpStatusCoder](t) && !implements[statusCoder](t) {
		return nil
	}
	headerField := t.findField(func(name string, t reflect.Type) bool {
		return (name == "Header" || name == "Headers") && t.AssignableTo(reflect.TypeFor[header]())
	})
	status := status
	if namedForRateLimit(t.name) {
		status = rateLimitStatus
	}
	return func(err error, _ Flags) Verdict {
		var response reflect.Value // of several, the first that failed
		for _, path := range responseFields {
			if r := path.in(err); responseStatus(response) < 400 && responseStatus(r) >= responseStatus(response) {
				response = r
			}
		}
		h := responseHeader(response)
		if h == nil {
			h = valueOf[header](headerField.in(err))
		}
		switch e := err.(type) {
		case httpStatusCoder:
			return status(rankStatus, e.HTTPStatusCode(), h)
		case statusCoder:
			return status(rankStatus, e.StatusCode(), h)
		}
		if statusCode := intOf(statusField.in(err)); statusCode != 0 {
			return status(rankStatusField, statusCode, h)
		}
		if statusCode := responseStatus(response); statusCode >= 400 {
			return status(rankStatusField, statusCode, h)
		}
		return status(rankVagueStatus, intOf(vagueField.in(err)), h)
	}
}

// isResponse knows *http.Response, and the structs that SDKs keep in its place.
func isResponse(t errorType) bool {
	return t.findField(func(name string, t reflect.Type) bool { return name == "StatusCode" && reflect.Zero(t).CanInt() }) != nil &&
		t.findField(func(name string, t reflect.Type) bool {
			return name == "Header" && t.AssignableTo(reflect.TypeFor[header]())
		}) != nil
}

// namedForRateLimit knows names such as RateLimitError and ErrRateLimited, but not RateLimitConfigError.
func namedForRateLimit(typeName string) bool {
	_, rest, found := strings.Cut(strings.ToLower(typeName), "ratelimit")
	for _, word := range [...]string{"ed", "exceeded", "reached", "exception", "error", "err"} {
		rest = strings.TrimPrefix(rest, word)
	}
	return found && rest == ""
}

// rateLimitStatus is status for a type with such a name, whose 403 needs no header to
// show what it is. go-github makes one up, without a request, while its quota is spent.
func rateLimitStatus(rank answer, statusCode int, h header) Verdict {
	if statusCode == 403 {
		statusCode = 429
	}
	return status(rank, statusCode, h)
}

// wellKnownCode serves the many clients of AWS's protocols and of the LLMs' APIs, and of their imitators.
func wellKnownCode(t errorType) reader {
	codeField, typeField := t.fieldNamed("Code"), t.fieldNamed("Type")
	if codeField == nil && typeField == nil && !implements[errorCoder](t) && !implements[stringCoder](t) {
		return nil
	}
	likeS3 := t.fieldNamed("BucketName") != nil || t.fieldNamed("HostID") != nil
	return func(err error, above Flags) Verdict {
		inField, fromMethod := stringOf(codeField.in(err)), ""
		switch e := err.(type) {
		case errorCoder:
			fromMethod = e.ErrorCode()
		case stringCoder:
			fromMethod = e.Code()
		}
		if likeS3 && inField != "" { // from anybody else, InvalidToken is a wrong password
			return awsCode(err, inField, above)
		}
		class := max(awsCommonClass(inField), awsCommonClass(fromMethod))
		if class == Unknown && above&retriedStatus == 0 && (mayPass(inField, above) || mayPass(fromMethod, above)) {
			class = Transient
		}
		return limitIfOverloaded(rankAWSStyleCode, class).Over(llmVerdict(above, inField, fromMethod, stringOf(typeField.in(err))))
	}
}

// mayPass knows AWS's codes for a conflict, and for credentials that a client renews by
// itself. S3 sends that one under a 400. Under a 401 it is some other API's refusal.
func mayPass(name string, seen Flags) bool {
	return strings.HasPrefix(name, "ConcurrentModification") || name == "ExpiredToken" && seen&badRequest != 0
}

func grpcStyleCode(t errorType) reader {
	if !reflect.Zero(t.Type).MethodByName("Code").IsValid() {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		class, _ := grpcClass(codeName(reflect.ValueOf(err)))
		return limitIfOverloaded(rankConvention, class)
	}
}

// codeName returns how the result of v's method Code prints.
func codeName(v reflect.Value) string {
	defer ignorePanic()
	result := call(v.MethodByName("Code")).Interface()
	if name, ok := result.(fmt.Stringer); ok {
		return name.String()
	}
	return stringOf(reflect.ValueOf(result))
}

// retryableMethod ignores false, which libraries say of much that a later attempt gets past.
func retryableMethod(t errorType) reader {
	if implements[retryabler](t) || implements[retryableErrorer](t) || implements[temporarier](t) {
		return readRetryable
	}
	return nil
}

func readRetryable(err error, _ Flags) Verdict {
	if says(err, retryabler.Retryable) || says(err, retryableErrorer.RetryableError) || says(err, temporarier.Temporary) {
		return Verdict{Flags: retryable}
	}
	return Verdict{}
}

func says[I any](err error, method func(I) bool) bool {
	e, ok := err.(I)
	return ok && method(e)
}
