// Package deadline provides contexts that end at a time on an injected clock.
//
// Such a context must not show that time as its Deadline: net.Dialer and gRPC
// would compare it with the real clock and fail at once. It travels as a value
// instead, which only a loop on the same clock reads.
package deadline

import (
	"context"
	"math"
	"reflect"
	"time"
)

// None is the time left where there is no limit.
const None time.Duration = math.MaxInt64

// Clock is the part of retry.Clock that a limit is read on.
type Clock interface{ Now() time.Time }

// Now reads clock, or the system's if that is nil.
func Now(clock Clock) time.Time {
	if clock == nil {
		return time.Now()
	}
	return clock.Now()
}

// key finds the nearest Context on a clock.
type key struct{ clock Clock }

// Left returns the time until ctx ends, as read on clock, or None. A nil clock
// is the system's.
func Left(ctx context.Context, clock Clock) time.Duration {
	at, ok := ctx.Deadline()
	if clock == nil {
		if ok {
			return time.Until(at)
		}
		return None
	}
	left := None
	if ok {
		left = at.Sub(clock.Now())
	}
	if c := nearest(ctx, clock); c != nil {
		left = min(left, c.Left())
	}
	return left
}

// nearest returns the Context on clock that ctx ends with, or nil.
//
// context.WithoutCancel keeps the value but not the limit. That shows if ctx
// cannot end at all, or has outlived the Context. Until then it does not.
func nearest(ctx context.Context, clock Clock) *Context {
	c, _ := ctx.Value(key{clock}).(*Context)
	if c == nil || ctx.Done() == nil || c.Err() != nil && Err(ctx) == nil {
		return nil
	}
	return c
}

func sameClock(a, b Clock) bool {
	return reflect.ValueOf(a).Comparable() && a == b
}

// Err is ctx.Err, read only once Done is closed. Reading it earlier is a data
// race on the contexts of benbjohnson's Mock.
func Err(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	default:
		return nil
	}
}

// Detach is context.WithoutCancel that also hides the limits, so that they do
// not come back in a context derived from the result.
func Detach(ctx context.Context) context.Context {
	return detached{context.WithoutCancel(ctx)}
}

type detached struct{ context.Context }

func (d detached) Value(k any) any {
	if _, ok := k.(key); ok {
		return nil
	}
	return d.Context.Value(k)
}

// OnDone is context.AfterFunc for an f that does not block. If ctx is a Context,
// f has run by the time that the clock has moved, which keeps tests deterministic.
func OnDone(ctx context.Context, f func()) (stop func() bool) {
	if c, ok := ctx.(*Context); ok {
		return c.onEnd(f)
	}
	return context.AfterFunc(ctx, f)
}
