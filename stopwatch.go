package retry

import (
	"context"
	"time"

	"github.com/retry/retry/internal/deadline"
)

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
