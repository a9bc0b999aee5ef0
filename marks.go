package retry

import (
	"errors"
	"fmt"
	"time"
)

// ErrOutcomeUnknown says that the work may have taken effect, as when the reply
// to a COMMIT or a POST is lost. Wrap it beside the cause:
//
//	return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
//
// An error that matches it is permanent ahead of all marks and classifiers, in
// every enclosing loop, unless that loop's policy sets RetryOutcomeUnknown.
var ErrOutcomeUnknown = errors.New("outcome unknown")

// marked carries one remark about an error. It adds nothing to the message.
type marked struct {
	err      error
	class    Class
	hint     time.Duration
	progress bool
}

func (m *marked) Error() string { return fmt.Sprint(m.err) }
func (m *marked) Unwrap() error { return m.err }

// Permanent marks err as not worth retrying. The mark stops every enclosing loop.
func Permanent(err error) error { return Mark(err, ClassPermanent) }

// Transient marks err as worth retrying, whatever a classifier would say.
func Transient(err error) error { return Mark(err, ClassTransient) }

// Mark gives err a class, which outranks classifiers and built-in knowledge, and
// travels with the error into enclosing loops. The outermost mark wins.
// ClassUnknown marks nothing.
//
// Like all the wrappers here, Mark returns nil for nil, keeps the message, and
// leaves err visible to errors.Is and errors.As.
func Mark(err error, class Class) error {
	if err == nil || !class.isOpinion() {
		return err
	}
	return &marked{err: err, class: class}
}

// WithRetryAfter attaches a server's request to wait. The next wait is at least
// that long, even above MaxDelay, and jitter adds up to 20 %. A hint above
// MaxRetryAfter ends the call. A hint says nothing about the class, and one of
// zero or less is no hint.
func WithRetryAfter(err error, wait time.Duration) error {
	if err == nil || wait <= 0 {
		return err
	}
	return &marked{err: err, hint: wait}
}

// Progress says that the attempt got somewhere before it failed with err. The
// failure opens a new episode, so the attempt count and the waits start again.
// The loop that sees the mark uses it up: an enclosing loop does not reset.
func Progress(err error) error {
	if err == nil {
		return nil
	}
	return &marked{err: err, progress: true}
}

// RetryAfter returns the hint in err, from WithRetryAfter or from any error in
// the chain with a method RetryAfter() time.Duration. The outermost positive
// hint counts, and among joined errors the longest.
func RetryAfter(err error) (time.Duration, bool) {
	hint := inspect(err, nil).hint
	return hint, hint > 0
}
