package recognize

// The general rules read the conventions that client libraries share, so that one
// which nobody listed is judged right too. None calls the Error method.

import (
	"fmt"
	"reflect"
	"time"
)

type (
	retryAfterer     interface{ RetryAfter() time.Duration }
	httpStatusCoder  interface{ HTTPStatusCode() int }
	statusCoder      interface{ StatusCode() int }
	errorCoder       interface{ ErrorCode() string }
	retryabler       interface{ Retryable() bool }
	retryableErrorer interface{ RetryableError() bool }
	temporarier      interface{ Temporary() bool }
)

func retryAfterMethod(t errorType) reader {
	if !implements[retryAfterer](t) {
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
	return func(err error, _ Flags) Verdict {
		if wait := reflect.Indirect(path.in(err)); wait.IsValid() && wait.Int() > 0 {
			return ranked(rankConvention, Overloaded).after(time.Duration(wait.Int()))
		}
		return Verdict{}
	}
}

// anyStatus finds an HTTP status in a method, a field or a response, and its headers beside it.
func anyStatus(t errorType) reader {
	statusField := t.findField(func(name string, t reflect.Type) bool {
		return (name == "StatusCode" || name == "HTTPStatusCode") && reflect.Zero(t).CanInt()
	})
	responseFields := t.findFields(func(_ string, t reflect.Type) bool {
		return t.Kind() == reflect.Pointer && describe(t).is("net/http", "Response")
	})
	if statusField == nil && responseFields == nil && !implements[httpStatusCoder](t) && !implements[statusCoder](t) {
		return nil
	}
	headerField := t.findField(func(name string, t reflect.Type) bool {
		return (name == "Header" || name == "Headers") && t.AssignableTo(reflect.TypeFor[header]())
	})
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
		return status(rankStatusField, responseStatus(response), h)
	}
}

// awsStyleCode serves the many clients of AWS's protocols, such as those for S3's imitators.
func awsStyleCode(t errorType) reader {
	codeField := t.findField(func(name string, t reflect.Type) bool { return name == "Code" && t.Kind() == reflect.String })
	if codeField == nil && !implements[errorCoder](t) && !implements[interface{ Code() string }](t) {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		class := awsCommonClass(stringOf(codeField.in(err)))
		switch e := err.(type) {
		case errorCoder:
			class = max(class, awsCommonClass(e.ErrorCode()))
		case interface{ Code() string }: // version 1 of AWS's SDK
			class = max(class, awsCommonClass(e.Code()))
		}
		return ranked(rankAWSStyleCode, class)
	}
}

func grpcStyleCode(t errorType) reader {
	if !reflect.Zero(t.Type).MethodByName("Code").IsValid() {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		class, _ := grpcClass(codeName(reflect.ValueOf(err)))
		return ranked(rankConvention, class)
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
