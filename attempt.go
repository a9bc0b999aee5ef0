package retry

import (
	"context"
	"time"
)

// Attempt describes one run of the operation. Fields may be added.
type Attempt struct {
	Name     string        // the policy's
	Number   int           // in this episode, from 1; polls count too
	Err      error         // nil on success
	Class    Class         // of Err
	Duration time.Duration // of this attempt
	Elapsed  time.Duration // since this episode began
	NotReady bool          // this loop takes Err as a poll; see ErrNotReady
}

type attemptKey struct{}

// WithAttempt returns a context that carries a, for AttemptFrom. Set it as a
// policy's BeforeAttempt, and the operation can tell which attempt it is in.
func WithAttempt(ctx context.Context, a Attempt) context.Context {
	return context.WithValue(ctx, attemptKey{}, a)
}

// AttemptFrom returns the Attempt that WithAttempt last put in ctx, if there is
// one. A policy puts none there unless its BeforeAttempt does, as that allocates.
func AttemptFrom(ctx context.Context) (Attempt, bool) {
	a, ok := ctx.Value(attemptKey{}).(Attempt)
	return a, ok
}
