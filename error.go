package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/internal/inspect"
)

// Error is what a valid policy returns when it gives up. Its text reads like
//
//	upload: gave up after 6 attempts in 15m30s (attempts exhausted): connection refused
//
// errors.Is and errors.As find Err. If a context ended, errors.Is also finds its
// error and its cause. Fields may be added, and the text may change.
type Error struct {
	Name     string // the policy's
	Reason   Reason
	Attempts int           // in the whole call, also before a reset
	Elapsed  time.Duration // of the whole call

	// Err is the last failure, or the context's cause if no attempt ran. It is
	// never nil. If the last attempt only said that its context had ended, Err is
	// the real failure before it.
	Err error

	// GiveUpErr is what OnGiveUp returned, unless that was its own argument. It
	// shows in the text but is hidden from errors.Is and errors.As, which describe
	// the operation alone.
	GiveUpErr error

	cause error // why the caller's context, or the last attempt's, ended

	unknown error // the last failure since a reset whose outcome was unknown

	interrupted bool // the loop was cancelled, and had not found Err permanent
}

func init() {
	inspect.AsGaveUp = func(err error) (inspect.GaveUp, bool) {
		e, ok := err.(*Error)
		if !ok {
			return inspect.GaveUp{}, false
		}
		return inspect.GaveUp{Err: e.Err, Deferred: e.Reason.deferral(), Interrupted: e.interrupted, OutcomeUnknown: e.unknown != nil}, true
	}
	inspect.SetUnknown = func(gaveUp, failure error) { gaveUp.(*Error).unknown = failure }
}

// Error says why the policy gave up, and what failed.
func (e *Error) Error() string {
	if e == nil {
		return "<nil>"
	}
	var b strings.Builder
	if e.Name != "" {
		b.WriteString(e.Name + ": ")
	}
	noun := "attempts"
	if e.Attempts == 1 {
		noun = "attempt"
	}
	fmt.Fprintf(&b, "gave up after %d %s in %v (%s", e.Attempts, noun, e.Elapsed.Round(time.Millisecond), e.Reason.phrase())
	if e.cause != nil && e.cause != context.Canceled && e.cause != context.DeadlineExceeded && e.Attempts > 0 {
		fmt.Fprintf(&b, ": %v", e.cause)
	}
	fmt.Fprintf(&b, "): %v", e.Err)
	if e.unknown != nil && !inspect.Of(e.Err).OutcomeUnknown {
		fmt.Fprintf(&b, "; an earlier attempt may have taken effect: %v", e.unknown)
	}
	if e.GiveUpErr != nil {
		fmt.Fprintf(&b, "; OnGiveUp failed: %v", e.GiveUpErr)
	}
	return b.String()
}

// Unwrap returns Err.
func (e *Error) Unwrap() error {
	if e == nil { // a typed nil must not panic inside somebody's errors.As
		return nil
	}
	return e.Err
}

// Is matches the error and the cause of a context that ended. ReasonDeadline and
// ReasonBudget match context.DeadlineExceeded also when the call stopped early.
//
// ErrOutcomeUnknown matches if the outcome of any attempt since the last reset was
// unknown, also where only the built-in table reads that, as in SQLSTATE 40003.
func (e *Error) Is(target error) bool {
	if e == nil {
		return false
	}
	return target == context.DeadlineExceeded && e.outOfTime() ||
		target == ErrOutcomeUnknown && e.outcomeUnknown() ||
		target == context.Canceled && e.Reason == ReasonCanceled ||
		e.cause != nil && errors.Is(e.cause, target)
}

// Timeout reports whether the call ran out of time, or ended on an attempt that
// did. It keeps url.Error and os.IsTimeout truthful about what they wrap.
func (e *Error) Timeout() bool {
	if e == nil || e.Reason == ReasonCanceled {
		return false
	}
	return e.outOfTime() || e.cause == context.DeadlineExceeded || inspect.Of(e.Err).Timeout()
}

func (e *Error) outcomeUnknown() bool { return inspect.Of(e).OutcomeUnknown }

func (e *Error) outOfTime() bool { return e.Reason == ReasonBudget || e.Reason == ReasonDeadline }

// Reason says why a policy gave up. The zero Reason means that it has not.
// Reasons may be added, so give a switch on one a default.
type Reason int

// The reasons.
const (
	ReasonPermanent  Reason = iota + 1 // the failure was ClassPermanent
	ReasonAttempts                     // MaxAttempts were made
	ReasonBudget                       // Budget was spent, or the next wait would spend it; or see ErrNotReady
	ReasonDeadline                     // the context's deadline passed, or the next wait would reach it
	ReasonCanceled                     // the context was cancelled
	ReasonRetryAfter                   // the server asked for more than MaxRetryAfter
	ReasonThrottled                    // the Throttle had no token
	ReasonShutdown                     // Shutdown was closed, here or in an inner loop
)

var reasonTexts = map[Reason]struct{ label, phrase string }{
	ReasonPermanent:  {"permanent", "permanent error"},
	ReasonAttempts:   {"attempts", "attempts exhausted"},
	ReasonBudget:     {"budget", "budget exhausted"},
	ReasonDeadline:   {"deadline", "no time before the deadline"},
	ReasonCanceled:   {"canceled", "canceled"},
	ReasonRetryAfter: {"retry_after", "server asked for too long a wait"},
	ReasonThrottled:  {"throttled", "retries throttled"},
	ReasonShutdown:   {"shutdown", "shutting down"},
}

// String returns a word fit for a metric label: "permanent", "attempts",
// "budget", "deadline", "canceled", "retry_after", "throttled" or "shutdown".
func (r Reason) String() string {
	if text, ok := reasonTexts[r]; ok {
		return text.label
	}
	return "Reason(" + strconv.Itoa(int(r)) + ")"
}

// deferral says whether the reason is about the time, and not about the work.
func (r Reason) deferral() inspect.Deferral {
	switch r {
	case ReasonThrottled:
		return inspect.Throttled
	case ReasonShutdown:
		return inspect.ShutDown
	}
	return 0
}

func (r Reason) phrase() string { return cmp.Or(reasonTexts[r].phrase, r.String()) }
