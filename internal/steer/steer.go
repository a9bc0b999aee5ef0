// Package steer lets retryhttp and retrybatch tell the loop the few things that
// the public API cannot say, because no user has a need to.
package steer

import (
	"errors"

	"github.com/retry/retry/internal/inspect"
)

// Failure is returned, unwrapped, by an attempt. The loop takes Err out at once,
// so hooks, callers and enclosing loops never see it.
type Failure struct {
	Err error

	// Class holds for this loop alone, like a classifier's verdict, but outranks marks.
	Class inspect.Class

	// RetriedElsewhere says that another loop takes the work if this one ends on
	// this failure, so that is neither logged nor shown to the hooks for giving up.
	RetriedElsewhere bool

	// FromInnerLoop says that another loop has ended on Err, and so has used up
	// any Stop or ErrNotReady in it.
	FromInnerLoop bool

	// NotStarted says that the attempt called nothing, so Error.Attempts leaves it out.
	NotStarted bool

	// Unhealthy says that the attempt's length is no sign of health, so ResetAfter ignores it.
	Unhealthy bool

	// Endless stands in for Unlimited with ResetAfter, in the default of MaxRetryAfter.
	Endless bool

	// Reason, if not 0, is the retry.Reason with which the loop must end. Unlike
	// retry.Stop, it leaves the class that hooks and metrics see as it is.
	Reason int
}

func (f *Failure) Error() string { return f.Err.Error() }

// Recovered is returned, unwrapped, by an attempt that succeeded and that gives
// back the Throttle's tokens, as one that opens a new episode does.
var Recovered = errors.New("recovered") //nolint:revive,staticcheck // like io.EOF, it is no failure
