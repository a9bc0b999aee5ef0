package retry

import (
	"context"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/internal/deadline"
)

// Clock is where a policy gets all its time: waits, limits, and the reading of
// the caller's deadline. Tests usually want retrytest.NewClock. The clocks of
// github.com/benbjohnson/clock fit as they are, and the system clock works under
// testing/synctest.
//
// On an injected Clock, an attempt's context reports DeadlineExceeded when a
// limit passes, but its Deadline method does not show the fake time, so real
// sockets still work. An inner loop on the same Clock knows the limit all the same.
// Until the limit passes, it does so even beyond context.WithoutCancel, if that
// context was made cancellable again.
//
// A policy never passes a Clock a duration of zero or less.
type Clock interface {
	Now() time.Time
	After(d time.Duration) <-chan time.Time
	WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc)
}

var (
	_ Clock = clock.Clock(nil)
	_ Clock = (*clock.Mock)(nil)
)

func (p *Policy) contextErr(ctx context.Context) error {
	if p.Clock == nil {
		return ctx.Err()
	}
	return deadline.Err(ctx) // ctx may come from a Mock
}

// withTimeout is context.WithTimeout on a policy's clock.
func withTimeout(parent context.Context, clock Clock, d time.Duration) (context.Context, context.CancelFunc) {
	if clock == nil {
		return context.WithTimeout(parent, d)
	}
	// The clock's own context serves only as a timer that can be stopped. A
	// Mock's shows a deadline in 1970, and hears late of a cancelled parent.
	ctx := deadline.New(parent, clock, d)
	timer, stop := clock.WithTimeout(context.Background(), max(ctx.Left(), 1))
	unhook := deadline.OnDone(timer, func() { ctx.End(context.DeadlineExceeded) })
	return ctx, func() {
		unhook()
		stop()
		ctx.End(context.Canceled)
	}
}

// needsTime reports whether anything would notice that the clock was not read after an
// attempt, or before a retry with no wait. Those readings are much of the cost of a retry.
func (p *Policy) needsTime() bool {
	switch p.Backoff.(type) {
	case nil, Exponential, Fixed, Steps:
	default:
		return true // it is shown the Attempt
	}
	return p.Budget != 0 || p.AttemptTimeout != 0 || p.ResetAfter != 0 || p.WarnAfter != 0 || p.ThrottleWait != 0 ||
		p.Pacer != nil || p.Logger != nil || p.OnRetry != nil || p.OnSuccess != nil || p.hasAttemptHooks()
}

// systemOrigin lets a call read the monotonic clock alone, through time.Since.
// time.Now reads the wall clock too, which nearly doubles a first-try success.
var systemOrigin = time.Now()

// instant is a time on a policy's clock.
type instant struct {
	system   time.Duration // since systemOrigin
	injected time.Time
}

func instantOn(clock Clock) instant {
	if clock == nil {
		return instant{system: time.Since(systemOrigin)}
	}
	return instant{injected: clock.Now()}
}

// stopwatch times one call, and does its waiting.
type stopwatch struct {
	clock Clock // nil for the system's
	start instant
	now   time.Duration // since start, at the last read
	timer *time.Timer   // serves every wait on the system clock
}

// read brings now up to date. It never goes back.
func (s *stopwatch) read() {
	if s.clock == nil {
		s.now = time.Since(systemOrigin) - s.start.system
	} else {
		s.now = max(s.now, s.clock.Now().Sub(s.start.injected))
	}
}

// sleep waits for d, or until ctx ends or one of the channels, which may be nil,
// is ready. It leaves no system timer running.
func (s *stopwatch) sleep(ctx context.Context, d time.Duration, wake, shutdown <-chan struct{}) {
	if d <= 0 || deadline.Err(ctx) != nil {
		return
	}
	var fired <-chan time.Time
	switch {
	case s.clock != nil:
		fired = s.clock.After(d)
	case s.timer == nil:
		s.timer = time.NewTimer(d)
		fired = s.timer.C
	default:
		s.timer.Reset(d)
		fired = s.timer.C
	}
	select {
	case <-fired:
	case <-wake:
	case <-shutdown:
	case <-ctx.Done():
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	s.read()
}

// sleepInQueue is sleep for a waiter in the queue of a Throttle or a Pacer. untilTurn is what
// that queue's Poll has returned, and patience is the waiter's own limit.
//
// A test's clock may jump in After. Only the head may have it do so: a waiter behind
// others would use up their time, and its own, before their turn had come.
func (s *stopwatch) sleepInQueue(ctx context.Context, untilTurn, patience time.Duration, wake, shutdown <-chan struct{}) {
	if untilTurn != deadline.None || s.clock == nil && patience != deadline.None {
		s.sleep(ctx, min(untilTurn, patience), wake, shutdown)
		return
	}
	var expired <-chan struct{}
	if patience != deadline.None {
		timer, stop := withTimeout(context.Background(), s.clock, patience)
		defer stop()
		expired = timer.Done()
	}
	select {
	case <-expired:
	case <-wake:
	case <-shutdown:
	case <-ctx.Done():
	}
	s.read()
}
