package inspect

import (
	"errors"
	"fmt"
	"time"
)

// The root package exports these, and documents them.
var (
	ErrOutcomeUnknown = errors.New("outcome unknown")
	ErrNotReady       = errors.New("not ready")
	ErrInvalidPolicy  = errors.New("retry: invalid policy")
)

// Class mirrors retry.Class, which cannot be imported from here.
type Class int

// The classes, as documented in the root package.
const (
	Unknown Class = iota
	Transient
	Dropped
	Overloaded
	Permanent
)

// Deferral says why an inner loop gave up on work that may succeed at another time.
// Where an error has both reasons, the greater counts.
type Deferral uint8

// The reasons. The zero Deferral is none.
const (
	Throttled Deferral = iota + 1
	ShutDown
)

// Mark is what a wrapper such as retry.Permanent says about an error.
type Mark struct {
	Class          Class
	RetryAfter     time.Duration
	Progress, Stop bool
	Conflict       bool // a database's, which a translation may have hidden

	deferred Deferral // what a translation has lost
}

// On returns err with the mark, or nil for nil. It adds nothing to the message.
func (m Mark) On(err error) error {
	if err == nil {
		return nil
	}
	return &marked{err, m}
}

type marked struct {
	err  error
	mark Mark
}

func (m *marked) Error() string { return fmt.Sprint(m.err) }
func (m *marked) Unwrap() error { return m.err }

// GaveUp is what a walk needs of a *retry.Error.
type GaveUp struct {
	Err      error
	Deferred Deferral

	// Interrupted says that the loop was cancelled, and had not found Err permanent.
	Interrupted bool

	// OutcomeUnknown says that some attempt may have taken effect, whatever Err says.
	OutcomeUnknown bool
}

// The root package sets these, once: *retry.Error cannot be named from here, and a
// method on it would be public API.
var (
	// AsGaveUp reads err if it is a *retry.Error.
	AsGaveUp func(err error) (GaveUp, bool)

	// SetUnknown gives a *retry.Error the failure, or nil, whose outcome was unknown.
	SetUnknown func(gaveUp, failure error)
)
