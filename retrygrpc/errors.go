package retrygrpc

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

// statusError adds what retry loops need to know to an error, and keeps its
// status. Beneath any other wrapper, status.FromError would replace the status's
// message with the text of the whole error.
type statusError struct {
	err    error
	status *status.Status

	pushback       pushback
	outcomeUnknown bool
	ctxErr         error // set if the status only reports it
}

func newStatusError(f failure) *statusError {
	e := &statusError{err: f.err, status: statusOf(f.err), pushback: readPushback(f.trailer)}
	if f.ctxErr != nil && e.status.Code() == status.FromContextError(f.ctxErr).Code() {
		e.ctxErr = f.ctxErr
	}
	if malformed(e.status) {
		e.err = retry.Permanent(e.err)
	}
	return e
}

// orOriginal returns the error that e wraps, if e adds nothing to it.
func (e *statusError) orOriginal() error {
	if e.pushback.wait == 0 && !e.outcomeUnknown && e.ctxErr == nil && !malformed(e.status) {
		return e.err
	}
	return e
}

func (e *statusError) Error() string {
	text := fmt.Sprint(e.err)
	if e.outcomeUnknown {
		text = retry.ErrOutcomeUnknown.Error() + ": " + text
	}
	if e.pushback.refuses {
		text += " (" + errRefused.Error() + ")"
	}
	return text
}

func (e *statusError) Unwrap() error { return e.err }

func (e *statusError) GRPCStatus() *status.Status { return e.status }

// Is matches ctxErr so that the loop keeps the real failure before a timeout.
func (e *statusError) Is(target error) bool {
	return e.outcomeUnknown && target == retry.ErrOutcomeUnknown ||
		e.pushback.refuses && target == errRefused ||
		e.ctxErr != nil && target == e.ctxErr
}

// RetryAfter returns the longer of the pushback and the status's RetryInfo.
func (e *statusError) RetryAfter() time.Duration {
	retryInfo, _ := retry.RetryAfter(e.err)
	return max(e.pushback.wait, retryInfo)
}

// DoNotRetry tells a Pacer that the wait stands for a refusal, and not for a rate limit.
func (e *statusError) DoNotRetry() bool { return e.pushback.refuses }

// statusOf is status.Convert, which panics on a nil pointer anywhere in err.
func statusOf(err error) *status.Status {
	st, _ := findStatus(err)
	return st
}

func findStatus(err error) (st *status.Status, found bool) {
	defer func() {
		if recover() != nil {
			st = status.New(codes.Unknown, fmt.Sprint(err))
		}
	}()
	return status.FromError(err)
}

// holdsGiveUp reports whether a retry loop made err, or something that it wraps.
func holdsGiveUp(err error) bool {
	defer func() { _ = recover() }() // from a method of a nil pointer
	var e *retry.Error
	return errors.As(err, &e) && e != nil
}

func isNilPointer[T any](value T) bool {
	v := reflect.ValueOf(value)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// malformed reports whether grpc-go refused to send a message or its metadata, as
// it would every time. It calls that Internal, which is otherwise worth a retry.
func malformed(st *status.Status) bool {
	return st.Code() == codes.Internal && slices.ContainsFunc([]string{
		"grpc: error while marshaling: ",
		"grpc: Compressor is not installed ",
		"no codec registered for content-subtype ",
		`header key "`,
		"there is an empty key in the header",
	}, func(start string) bool { return strings.HasPrefix(st.Message(), start) })
}
