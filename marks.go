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

// ErrNotReady says that the attempt worked, and that the result is not there
// yet. Wrap it with the state that you saw, and the loop polls:
//
//	return fmt.Errorf("instance is %s: %w", state, retry.ErrNotReady)
//
// An error that matches it is ClassTransient, unless a mark says otherwise, and
// is a poll unless that makes it permanent. After a poll the loop waits as after any
// failure, for at least 1 ms. A poll takes no token from the Throttle, is logged at
// Debug, and does not count against MaxAttempts, which then limits real failures in
// a row. So set a Budget or a deadline, or the polling may never end.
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

// Mark gives err a class, which outranks classifiers and the built-in table, and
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

// WithRetryAfter attaches a server's request to wait, such as a Retry-After header.
// The next wait is at least that long, even above MaxDelay, and jitter adds up to
// 20 %, as far as the time limits leave room. A wait above MaxRetryAfter ends the
// call, and one of zero or less is ignored. The error's class does not change.
func WithRetryAfter(err error, wait time.Duration) error {
	if wait <= 0 {
		return err
	}
	return inspect.Mark{RetryAfter: wait}.On(err)
}

// Progress says that the attempt got somewhere before it failed with err. The
// loop resets as under Policy.ResetAfter, so the attempt count and the waits start
// again. Only the first loop that sees the mark resets, and not those around it.
func Progress(err error) error { return inspect.Mark{Progress: true}.On(err) }

// RetryAfter returns the wait that err asks for: from WithRetryAfter, from any
// error in the chain with a method RetryAfter() time.Duration, or from a client
// library's error that the package knows. The outermost positive wait counts, and
// among joined errors the longest.
func RetryAfter(err error) (time.Duration, bool) {
	hint := inspect.Of(err).RetryAfter
	return hint, hint > 0
}
