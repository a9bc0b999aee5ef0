// Package steer lets the module's other packages tell the loop the few things that
// the public API cannot say, because no user has a need to.
package steer

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry/internal/inspect"
)

// Result is returned, unwrapped, by an attempt. The loop takes Err out at once,
// so hooks, callers and enclosing loops never see it.
type Result struct {
	Err error // nil for a success

	// Refund has a success give back the Throttle's tokens, as a new episode does.
	Refund bool

	// Class holds for this loop alone, like a classifier's verdict, but outranks marks.
	Class inspect.Class

	// RetriedElsewhere says that another loop takes the work if this one ends on
	// this failure, so that is neither logged nor shown to the hooks for giving up.
	RetriedElsewhere bool

	// FromInnerLoop says that another loop has ended on Err, and so has used up any Stop
	// or ErrNotReady in it, and keeps track of an unknown outcome.
	FromInnerLoop bool

	// EarlierUnknown is a failure of the same work, in an earlier call, whose outcome was unknown.
	EarlierUnknown error

	// OwnTransaction says that each attempt begins a transaction, and so may follow a conflict.
	OwnTransaction bool

	// NotStarted says that the attempt called nothing, so Error.Attempts leaves it out.
	NotStarted bool

	// Unsent says that the attempt made no request, so a Pacer ignores it: it reports a
	// failure that had happened already, or found its connection closed.
	Unsent bool

	// Leftover, if set, is discarded before the policy's OnRetry. spare is the time that
	// the call's limits will have left once the wait is over.
	Leftover interface {
		Discard(ctx context.Context, spare time.Duration)
	}

	// Quota says that an inner loop's Pacer has met a rate limit, whose Retry-After
	// this loop may wait out as if the Pacer were its own.
	Quota bool

	// Unhealthy says that the attempt's length is no sign of health, so ResetAfter ignores it.
	Unhealthy bool

	// Endless stands in for Unlimited with ResetAfter, in the default of MaxRetryAfter.
	Endless bool

	// Reason, if not 0, is the retry.Reason with which the loop must end. Unlike
	// retry.Stop, it leaves the class that hooks and metrics see as it is.
	Reason int
}

func (r *Result) Error() string { return fmt.Sprint(r.Err) }

// StillOpen is a success whose result still needs the attempt's context, so that is not cancelled.
var StillOpen error = new(Result)

// Unpaced is given, unwrapped, to a loop whose first attempt must not wait for a Pacer: it
// will be Unsent, or has had its slot already. A Result would come too late to say so.
type Unpaced struct{ context.Context }
