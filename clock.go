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

// withTimeout is context.WithTimeout on the policy's clock.
func (p *Policy) withTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if p.Clock == nil {
		return context.WithTimeout(parent, d)
	}
	// The clock's own context serves only as a timer that can be stopped. A
	// Mock's shows a deadline in 1970, and hears late of a cancelled parent.
	ctx := deadline.New(parent, p.Clock, d)
	timer, stop := p.Clock.WithTimeout(context.Background(), max(ctx.Left(), 1))
	unhook := deadline.OnDone(timer, func() { ctx.End(context.DeadlineExceeded) })
	return ctx, func() {
		unhook()
		stop()
		ctx.End(context.Canceled)
	}
}
