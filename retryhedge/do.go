// Package retryhedge reduces tail latency with hedged requests: when a read is
// slow, it sends a second copy and takes the first success. It sends one hedge at most.
//
// A retry helps a call that has failed. A hedge helps one that is merely stuck,
// behind a slow replica or a pause for garbage collection. Keep a [Hedger] for
// each kind of call, and wrap the call in [Do]:
//
//	var lookups retryhedge.Hedger
//
//	user, err := retryhedge.Do(ctx, &lookups, fetchUser)
//
// The zero Hedger learns from recent calls when to send the copy. After a small
// burst it adds at most 5 % to the load, even when the whole server slows down.
//
// Hedge only work that is safe to run twice at once, which in practice means
// reads. For HTTP and gRPC, set the Hedger field of retryhttp.Transport or
// retrygrpc.Interceptor, which know which requests qualify.
//
// The package uses the system clock. Test with testing/synctest.
//
// See https://github.com/retry/retry/blob/main/docs/hedging.md.
package retryhedge

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/hedging"
)

// Do runs fn on the calling goroutine. If fn is still running after h's delay,
// and h.Extra allows a hedge, Do runs one copy of it on another goroutine. The
// first success wins, and the other's context is cancelled.
//
// Do waits for both copies, so fn must return when its context ends, or a hedge
// saves no time. The two may overlap, so fn should return its result and write to
// nothing shared. The winner's context is cancelled too, and a losing result is
// dropped, so read and close any response body or sql.Rows inside fn, even under
// [retry.DoValue].
//
// Do does not retry: a failure before the copy starts is returned as it is. To
// retry as well, call Do inside [retry.DoValue]. Once both copies run, one that
// fails waits for the other, unless [retry.Classify] finds its error permanent. It
// also waits if a retry loop inside fn was only throttled or shut down. If both
// fail, Do returns the earlier error, wrapped with the other's Retry-After if that
// is the longer. With an error, the result is the zero T.
//
// A panic in either reaches the caller with its value, once the other has
// returned. A runtime.Error from the copy is wrapped, to show the copy's stack.
//
// With a nil h, Do is just fn(ctx). A nil fn, or an Extra or After out of range,
// gives an error that wraps [retry.ErrInvalidPolicy].
func Do[T any](ctx context.Context, h *Hedger, fn func(context.Context) (T, error)) (T, error) {
	var zero T
	if fn == nil {
		return zero, fmt.Errorf("%w: fn is nil", retry.ErrInvalidPolicy)
	}
	if h == nil {
		return fn(ctx)
	}
	if err := hedging.Validate(h.Extra, h.After); err != nil {
		return zero, err
	}
	h.calls.Add(1)

	// One context serves both copies, as the first to win has no more use for it.
	// It is made while h is learning too, or a caller who leans on it after Do
	// would pass every test and break after the first hundred calls.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var r *race[T]
	delay := h.delay()
	if delay > 0 {
		r = newRace(ctx, cancel, h, fn, delay)
		defer r.abandon()
	}

	start := time.Now()
	value, err := fn(ctx)
	if h.After == 0 {
		h.learn(ctx, time.Since(start), delay, err)
	}
	if r != nil && !r.callOff() {
		value, err = r.finish(value, err)
	}
	if err != nil {
		return zero, err
	}
	return value, nil
}
