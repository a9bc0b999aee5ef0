package retry_test

import (
	"context"
	"io/fs"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

// world is a clock, and the means to live on it.
type world struct {
	clock retry.Clock
	now   func() time.Time
	hang  func(context.Context) error // until the context ends
	run   func(func())
}

// onEveryClock runs each world in a bubble, which also fails the test if a
// goroutine outlives it.
func onEveryClock(t *testing.T, test func(*testing.T, world)) {
	block := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	direct := func(f func()) { f() }
	for name, build := range map[string]func() world{
		"system":           func() world { return world{nil, time.Now, block, direct} },
		"benbjohnson real": func() world { return world{clock.New(), time.Now, block, direct} },
		"retrytest": func() world {
			c := retrytest.NewClock()
			return world{c, c.Now, func(ctx context.Context) error { return c.Sleep(ctx, 1000*hour) }, direct}
		},
		"benbjohnson mock": func() world {
			c := clock.NewMock()
			return world{c, c.Now, block, func(f func()) { drive(c, f) }}
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, build()) }) })
	}
}

// drive moves the Mock a second at a time, whenever f has come to rest.
func drive(c *clock.Mock, f func()) {
	done := make(chan struct{})
	go func() { defer close(done); f() }()
	for {
		time.Sleep(sec) // in a bubble: until the Mock's own short sleeps are over
		select {
		case <-done:
			return
		default:
			c.Add(sec)
		}
	}
}

func TestSameStoryOnEveryClock(t *testing.T) {
	onEveryClock(t, func(t *testing.T, w world) {
		began := w.now()
		var starts, warnings durations
		p := retry.Policy{
			MaxAttempts: retry.Unlimited, Backoff: retry.Steps{0, 10 * sec, 20 * sec}, Jitter: retry.NoJitter(),
			AttemptTimeout: 30 * sec, Budget: 70 * sec, WarnAfter: 45 * sec, Clock: w.clock,
			OnWarn: func(_ context.Context, a retry.Attempt) { warnings = append(warnings, a.Elapsed) },
		}
		var err error
		w.run(func() {
			err = p.Do(t.Context(), func(ctx context.Context) error {
				if starts = append(starts, w.now().Sub(began)); len(starts)%2 == 1 {
					return errFlaky
				}
				derived, cancel := context.WithCancel(ctx)
				defer cancel()
				err := w.hang(derived)
				assert.Equal(t, context.DeadlineExceeded, err)
				return err
			})
		})
		e := gaveUp(t, err, retry.ReasonBudget)
		assert.Equal(t, durations{0, 0, 40 * sec, minute}, starts)
		assert.Equal(t, durations{45 * sec}, warnings)
		assert.Equal(t, 70*sec, e.Elapsed)
		assert.Equal(t, errFlaky, e.Err)
	})
}

func TestInnerLoopKnowsTheOuterLimit(t *testing.T) {
	onEveryClock(t, func(t *testing.T, w world) {
		inner := retry.Policy{Jitter: retry.NoJitter(), Clock: w.clock}
		var during, after error
		outer := retry.Policy{MaxAttempts: 1, Budget: 5 * sec, Clock: w.clock}
		w.run(func() {
			_ = outer.Do(t.Context(), func(ctx context.Context) error {
				during = inner.Do(ctx, fail)
				after = inner.Do(context.WithoutCancel(ctx), fail)
				return nil
			})
		})
		assert.Equal(t, 3*sec, gaveUp(t, during, retry.ReasonDeadline).Elapsed)
		assert.Equal(t, 15*sec, gaveUp(t, after, retry.ReasonAttempts).Elapsed)
	})
}

func TestCancellationReachesALimitedAttemptAtOnce(t *testing.T) {
	onEveryClock(t, func(t *testing.T, w world) {
		ctx, cancel := context.WithCancelCause(t.Context())
		err := retry.Policy{Budget: hour, Clock: w.clock}.Do(ctx, func(ctx context.Context) error {
			cancel(errOther)
			assert.Equal(t, context.Canceled, ctx.Err())
			return context.Cause(ctx)
		})
		assert.Equal(t, errOther, gaveUp(t, err, retry.ReasonCanceled).Err)
	})
}

func TestCallersDeadlineIsReadOnTheMock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.NewMock()
		ctx, cancel := c.WithTimeout(context.Background(), 5*sec)
		defer cancel()
		var err error
		drive(c, func() { err = retry.Policy{Jitter: retry.NoJitter(), Clock: c}.Do(ctx, fail) })
		assert.Equal(t, 3*sec, gaveUp(t, err, retry.ReasonDeadline).Elapsed)
	})
}

func TestLimitOnAnotherClockIsNotRead(t *testing.T) {
	ctx, cancel := retrytest.NewClock().WithTimeout(t.Context(), sec)
	defer cancel()
	gaveUp(t, retry.Policy{Clock: retrytest.NewClock()}.Do(ctx, fail), retry.ReasonAttempts)
}

func TestClockNeedNotBeComparable(t *testing.T) {
	type odd struct {
		retry.Clock
		_ []int
	}
	p := retry.Policy{MaxAttempts: 2, Budget: hour, Clock: odd{Clock: retrytest.NewClock()}}
	gaveUp(t, p.Do(t.Context(), func(ctx context.Context) error { return p.Do(ctx, fail) }), retry.ReasonAttempts)
}

func TestRealSocketsWorkUnderAFakeLimit(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	for _, c := range []retry.Clock{retrytest.NewClock(), clock.NewMock()} {
		conn, err := retry.DoValue(t.Context(), retry.Policy{MaxAttempts: 1, Budget: sec, Clock: c},
			func(ctx context.Context) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
			})
		require.NoError(t, err)
		require.NoError(t, conn.Close())
	}
}

func TestInjectedClockIsNeverBypassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		errs := make([]error, 1001)
		for i := range 1000 {
			errs[i] = errFlaky
		}
		tr := playErrors(retry.Policy{MaxAttempts: retry.Unlimited, Backoff: retry.Fixed(hour)}, errs...)
		require.NoError(t, tr.err)
		assert.Equal(t, 1000*hour, tr.ended)
		assert.Zero(t, time.Since(began))
	})
}

func TestSlowClassifierIsNotChargedToTheNextAttempt(t *testing.T) {
	for name, p := range map[string]retry.Policy{"a timeout": {AttemptTimeout: sec}, "a reset": {ResetAfter: sec, MaxAttempts: 2}} {
		synctest.Test(t, func(t *testing.T) {
			p.Classify = func(error) retry.Class { time.Sleep(2 * sec); return retry.ClassUnknown }
			var last retry.Attempt
			p.Backoff = retry.BackoffFunc(func(_ int, failed retry.Attempt) time.Duration { last = failed; return 0 })
			e := gaveUp(t, p.Do(t.Context(), failThen(failThen(func(context.Context) error { return fs.ErrNotExist }))),
				map[string]retry.Reason{"a timeout": retry.ReasonPermanent, "a reset": retry.ReasonAttempts}[name])
			assert.LessOrEqual(t, e.Attempts, 3, name)
			assert.Zero(t, last.Duration, name)
		})
	}
}
