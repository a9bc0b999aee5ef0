// Package steer lets retryhttp and retrybatch tell the loop what they know
// about a failure, in ways that the public API has no use for.
package steer

import "github.com/retry/retry/internal/recognize"

// Failure is returned, unwrapped, by an attempt. The loop takes Err out at once,
// so hooks, callers and enclosing loops never see it.
type Failure struct {
	Err error

	// Class binds this loop alone, like a classifier's verdict, but outranks marks.
	Class recognize.Class

	// Handover says that the work goes on elsewhere if the loop ends on this
	// failure, so that is neither logged nor shown to OnGiveUp.
	Handover bool

	// Throttled says that a permanent Class stands for another loop's Throttle,
	// which is then the reason to report.
	Throttled bool
}

func (f *Failure) Error() string { return f.Err.Error() }
