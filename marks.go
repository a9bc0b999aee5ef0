package retry

import (
	"time"

	"github.com/retry/retry/internal/inspect"
)

// ErrOutcomeUnknown says that the work may have taken effect, as when the reply
// to a COMMIT or a POST is lost. Wrap it beside the cause:
//
//	return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
//
// An error that matches it is permanent ahead of all marks and classifiers, in
// every enclosing loop, unless that loop's policy sets RetryOutcomeUnknown.
var ErrOutcomeUnknown = inspect.ErrOutcomeUnknown

// ErrNotReady says that the attempt worked, and that the answer is not there
// yet. Wrap it with the state that you saw, and the loop polls:
//
//	return fmt.Errorf("instance is %s: %w", state, retry.ErrNotReady)
//
// An error that matches it is ClassTransient, unless a mark says otherwise, and
// is a poll unless that makes it permanent. A poll is waited on like any failure,
// for at least 1 ms. It takes no token from the Throttle, is logged at Debug, and
// is not held against MaxAttempts, which then limits real failures in a row. So
// only Budget or the context ends the polling: set one of them.
//
// To an enclosing loop, polling that has ended is an ordinary transient failure.
var ErrNotReady = inspect.ErrNotReady

// Permanent marks err as not worth retrying. The mark stops every enclosing loop.
func Permanent(err error) error { return Mark(err, ClassPermanent) }

// Stop ends the loop that sees it, with ReasonPermanent, whatever else err says.
// Unlike Permanent, it ends no other: an enclosing loop judges err for itself. Use
// it when this loop cannot succeed but a fresh start can, as with an expired token.
func Stop(err error) error { return inspect.Mark{Stop: true}.On(err) }

// Transient marks err as worth retrying, whatever a classifier would say.
func Transient(err error) error { return Mark(err, ClassTransient) }

// Mark gives err a class, which outranks classifiers and built-in knowledge, and
// travels with the error into enclosing loops. The outermost mark wins.
// ClassUnknown marks nothing.
//
// Like all the wrappers here, Mark returns nil for nil, keeps the message, and
// leaves err visible to errors.Is and errors.As.
func Mark(err error, class Class) error {
	if !class.isOpinion() {
		return err
	}
	return inspect.Mark{Class: inspect.Class(class)}.On(err)
}

// WithRetryAfter attaches a server's request to wait. The next wait is at least
// that long, even above MaxDelay, and jitter adds up to 20 %, as far as the
// time limits leave room. A hint above MaxRetryAfter ends the call. A hint says
// nothing about the class, and one of zero or less is no hint.
func WithRetryAfter(err error, wait time.Duration) error {
	if wait <= 0 {
		return err
	}
	return inspect.Mark{Hint: wait}.On(err)
}

// Progress says that the attempt got somewhere before it failed with err. The
// failure opens a new episode, so the attempt count and the waits start again.
// The loop that sees the mark uses it up: an enclosing loop does not reset.
func Progress(err error) error { return inspect.Mark{Progress: true}.On(err) }

// RetryAfter returns the hint in err, from WithRetryAfter or from any error in
// the chain with a method RetryAfter() time.Duration. The outermost positive
// hint counts, and among joined errors the longest.
func RetryAfter(err error) (time.Duration, bool) {
	hint := inspect.Of(err).Hint
	return hint, hint > 0
}
