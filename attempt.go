package retry

import (
	"context"
	"sync"
	"time"
)

// Attempt describes one run of the operation. Fields may be added.
type Attempt struct {
	Name     string        // the policy's
	Number   int           // from 1, and again after a reset; polls count too
	Err      error         // nil on success
	Class    Class         // of Err
	Duration time.Duration // of this attempt
	Elapsed  time.Duration // since the call began, or last reset
	NotReady bool          // this loop takes Err as a poll; see ErrNotReady
}

type attemptKey struct{}

// attemptContext carries an Attempt whose Err can be taken back.
type attemptContext struct {
	context.Context

	mu      sync.Mutex
	attempt Attempt
}

func (c *attemptContext) Value(key any) any {
	if key == (attemptKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func nearestAttempt(ctx context.Context) *attemptContext {
	c, _ := ctx.Value(attemptKey{}).(*attemptContext)
	return c
}

// WithAttempt returns a context that carries a, for AttemptFrom. Set it as a
// policy's BeforeAttempt, and the operation can tell which attempt it is in.
//
// Once that attempt has failed and AfterAttempt has run, the context no longer
// holds the Err of the attempt before it.
func WithAttempt(ctx context.Context, a Attempt) context.Context {
	return &attemptContext{Context: ctx, attempt: a}
}

// AttemptFrom returns the Attempt that WithAttempt last put in ctx, if there is
// one. A policy puts none there unless its BeforeAttempt does, as that allocates.
func AttemptFrom(ctx context.Context) (Attempt, bool) {
	c := nearestAttempt(ctx)
	if c == nil {
		return Attempt{}, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.attempt, true
}

// dropPreviousFailure clears the Err in what BeforeAttempt, when it was given
// before, added to make after. An error often holds its context, as through an
// *http.Response, so each failure of an endless loop would keep all the earlier ones.
func (c *call) dropPreviousFailure(after, before context.Context) {
	if c.last.Err == nil || c.attempts == 1 {
		return
	}
	enclosing := nearestAttempt(before)
	for own := nearestAttempt(after); own != nil && own != enclosing; own = nearestAttempt(own.Context) {
		own.mu.Lock()
		own.attempt.Err = nil
		own.mu.Unlock()
	}
}
