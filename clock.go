package retry

import (
	"context"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/internal/limit"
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

// systemOrigin lets a call read the monotonic clock alone, through time.Since.
// time.Now reads the wall clock too, which nearly doubles a first-try success.
var systemOrigin = time.Now()

// instant is a time on the policy's clock.
type instant struct {
	system   time.Duration // since systemOrigin
	injected time.Time
}

func (p *Policy) startClock() instant {
	if p.Clock == nil {
		return instant{system: time.Since(systemOrigin)}
	}
	return instant{injected: p.Clock.Now()}
}

// readClock brings c.now up to date. It never goes back.
func (c *call) readClock() {
	if c.Clock == nil {
		c.now = time.Since(systemOrigin) - c.start.system
	} else {
		c.now = max(c.now, c.Clock.Now().Sub(c.start.injected))
	}
}

func (p *Policy) contextErr(ctx context.Context) error {
	if p.Clock == nil {
		return ctx.Err()
	}
	return limit.Err(ctx) // ctx may come from a Mock
}

// sleep waits for d, or until ctx ends. It leaves no system timer running.
func (c *call) sleep(ctx context.Context, d time.Duration) {
	if d <= 0 || c.contextErr(ctx) != nil {
		return
	}
	var fired <-chan time.Time
	switch {
	case c.Clock != nil:
		fired = c.Clock.After(d)
	case c.timer == nil:
		c.timer = time.NewTimer(d)
		fired = c.timer.C
	default:
		c.timer.Reset(d)
		fired = c.timer.C
	}
	select {
	case <-fired:
	case <-ctx.Done():
		if c.timer != nil {
			c.timer.Stop()
		}
	}
	c.readClock()
}

// withTimeout is context.WithTimeout on the policy's clock.
func (p *Policy) withTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if p.Clock == nil {
		return context.WithTimeout(parent, d)
	}
	// The clock's own context serves only as a timer that can be stopped. A
	// Mock's shows a deadline in 1970, and hears late of a cancelled parent.
	ctx := limit.New(parent, p.Clock, d)
	timer, stop := p.Clock.WithTimeout(context.Background(), max(ctx.Left(), 1))
	unhook := limit.OnDone(timer, func() { ctx.End(context.DeadlineExceeded) })
	return ctx, func() {
		unhook()
		stop()
		ctx.End(context.Canceled)
	}
}
