package retryhedge

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/inspect"
)

// race is the state of one Do that may send a hedge. No goroutine exists until
// its timer fires.
type race[T any] struct {
	hedger *Hedger
	ctx    context.Context
	cancel context.CancelFunc
	fn     func(context.Context) (T, error)

	timer   *time.Timer    // runs hedge; nil once Do has stopped it or seen it fire
	hedging sync.WaitGroup // done when hedge has returned

	mu      sync.Mutex
	decided bool
	value   T
	err     error // the earlier failure, until there is a success
	lastErr error // the other one, if both have failed

	// Written by hedge, and read once it has returned.
	crashed    bool
	panicValue any // nil after runtime.Goexit
}

func newRace[T any](ctx context.Context, cancel context.CancelFunc, h *Hedger, fn func(context.Context) (T, error), delay time.Duration) *race[T] {
	r := &race[T]{hedger: h, ctx: ctx, cancel: cancel, fn: fn}
	r.hedging.Add(1)
	r.timer = time.AfterFunc(delay, r.hedge)
	return r
}

// hedge runs the second copy, if it is still wanted and the Hedger can afford it.
func (r *race[T]) hedge() {
	defer r.hedging.Done()
	if !r.open() || !r.hedger.takeToken() {
		return
	}
	r.crashed = true
	defer func() {
		if r.crashed {
			r.panicValue = withStack(recover())
			r.cancel()
		}
	}()
	if r.report(r.fn(r.ctx)) {
		r.hedger.wins.Add(1)
	}
	r.crashed = false
}

// open reports whether the first copy is still running, with a caller who waits for it.
func (r *race[T]) open() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err == nil && r.ctx.Err() == nil
}

// report takes the result of one copy, and cancels the other if that settles the race.
func (r *race[T]) report(value T, err error) (won bool) {
	decisive := err == nil || permanent(err)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.decided {
		return false
	}
	if err == nil || r.err == nil {
		r.value, r.err = value, err
	} else {
		r.lastErr = err
	}
	if decisive {
		r.decided = true
		r.cancel()
	}
	return err == nil
}

// permanent reports whether a copy's failure shows that the other cannot succeed.
// A loop that was throttled or shut down says only that it may not retry now.
func permanent(err error) bool {
	if f := inspect.Of(err); f.Deferred != 0 && !f.Stop && !f.OutcomeUnknown {
		return false
	}
	return retry.Classify(err) == retry.ClassPermanent
}

// callOff stops the timer, and reports whether that was in time to prevent a hedge.
func (r *race[T]) callOff() bool {
	stopped := r.timer.Stop()
	r.timer = nil
	return stopped
}

// finish takes the result of the first copy, waits for the second, and returns
// the result of the race.
func (r *race[T]) finish(value T, err error) (T, error) {
	r.report(value, err)
	r.hedging.Wait()
	if r.crashed {
		if r.panicValue == nil {
			runtime.Goexit()
		}
		panic(r.panicValue)
	}
	return r.value, withLongerWait(r.err, r.lastErr)
}

// withLongerWait returns err, with the other copy's Retry-After if that is the
// longer. A server's request to wait holds whichever copy it was made to.
func withLongerWait(err, other error) error {
	if other == nil {
		return err
	}
	own, _ := retry.RetryAfter(err)
	if wait, _ := retry.RetryAfter(other); wait > own {
		return retry.WithRetryAfter(err, wait)
	}
	return err
}

// abandon ends the second copy if the first never returned. It recovers nothing,
// so the first copy's panic goes on with its own stack.
func (r *race[T]) abandon() {
	if r.timer != nil && !r.callOff() {
		r.cancel()
		r.hedging.Wait()
	}
}

// withStack adds the current stack to a runtime.Error: "nil pointer dereference"
// is no use without it. Other values stay as they are, because callers compare
// them, as net/http does with ErrAbortHandler.
func withStack(panicValue any) any {
	if err, ok := panicValue.(runtime.Error); ok {
		return &runtimeError{err: err, stack: debug.Stack()}
	}
	return panicValue
}

type runtimeError struct {
	err   runtime.Error
	stack []byte
}

func (e *runtimeError) Error() string {
	return fmt.Sprintf("%v\n\nin the hedge, on %s", e.err, e.stack)
}
func (e *runtimeError) Unwrap() error { return e.err }
func (e *runtimeError) RuntimeError() {}
