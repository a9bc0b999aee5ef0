package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func TestHookCounts(t *testing.T) {
	var giveUps int
	var successes []retry.Attempt
	p := retry.Policy{
		MaxAttempts: 3,
		OnGiveUp:    func(context.Context, *retry.Error) error { giveUps++; return nil },
		OnSuccess:   func(_ context.Context, a retry.Attempt) { successes = append(successes, a) },
	}
	assert.Len(t, playErrors(p, errFlaky).retried, 2)
	play(p, step{takes: sec})
	play(p, step{0, errFlaky}, step{takes: sec})
	assert.Equal(t, 1, giveUps)
	assert.Equal(t, []retry.Attempt{{Number: 1, Duration: sec, Elapsed: sec}, {Number: 2, Duration: sec, Elapsed: 2 * sec}}, successes)
}

func TestWarning(t *testing.T) {
	quick := step{0, errFlaky}
	for name, tt := range map[string]struct {
		steps []step
		at    durations
	}{
		"on time inside a wait":      {[]step{quick}, durations{5 * sec}},
		"after the running attempt":  {[]step{{minute, errFlaky}, quick}, durations{minute}},
		"once in each episode":       {[]step{quick, quick, quick, {0, retry.Progress(errFlaky)}, quick}, durations{5 * sec, 5 * sec}},
		"not after a quick recovery": {[]step{quick, quick, {}}, nil},
		"not after a slow success":   {[]step{{takes: hour}}, nil},
		"not when giving up":         {[]step{{hour, retry.Permanent(errFlaky)}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var at durations
			silent := play(retry.Policy{}, tt.steps...)
			warned := play(retry.Policy{WarnAfter: 5 * sec, OnWarn: func(_ context.Context, a retry.Attempt) {
				at = append(at, a.Elapsed)
				assert.ErrorIs(t, a.Err, errFlaky)
			}}, tt.steps...)
			assert.Equal(t, tt.at, at)
			assert.Equal(t, silent.starts, warned.starts, "the warning moves no attempt")
		})
	}
}

func TestSlowWarningDoesNotLengthenTheWait(t *testing.T) {
	clock := retrytest.NewClock()
	p := retry.Policy{
		MaxAttempts: 2, Backoff: retry.Fixed(10 * sec), Jitter: retry.NoJitter(), WarnAfter: 4 * sec, Clock: clock,
		OnWarn: func(ctx context.Context, _ retry.Attempt) { _ = clock.Sleep(ctx, sec) },
	}
	assert.Equal(t, 10*sec, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonAttempts).Elapsed)
	assert.Equal(t, durations{4 * sec, 5 * sec}, clock.Waits())
}

func TestOnGiveUpCanStillWork(t *testing.T) {
	type key struct{}
	clock := retrytest.NewClock()
	ctx, cancel := clock.WithTimeout(context.WithValue(t.Context(), key{}, "kept"), sec)
	var parking error
	p := retry.Policy{Clock: clock, OnGiveUp: func(ctx context.Context, _ *retry.Error) error {
		assert.Equal(t, "kept", ctx.Value(key{}))
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		parking = retry.Policy{Clock: clock}.Do(ctx, fail)
		return nil
	}}
	gaveUp(t, p.Do(ctx, func(context.Context) error { cancel(); return errFlaky }), retry.ReasonCanceled)
	gaveUp(t, parking, retry.ReasonAttempts)
}

func TestWhatOnGiveUpReturns(t *testing.T) {
	const text = "gave up after 1 attempt in 0s (attempts exhausted): flaky"
	for want, hook := range map[string]func(*retry.Error) error{
		text:                              func(e *retry.Error) error { return e },
		text + "; OnGiveUp failed: other": func(*retry.Error) error { return errOther },
		text + "; OnGiveUp failed: other\n" + text:  func(e *retry.Error) error { return errors.Join(errOther, e) },
		text + "; OnGiveUp failed: parked: " + text: func(e *retry.Error) error { return fmt.Errorf("parked: %w", e) },
	} {
		err := playErrors(retry.Policy{
			MaxAttempts: 1, OnGiveUp: func(_ context.Context, e *retry.Error) error { return hook(e) },
		}, errFlaky).err
		require.EqualError(t, err, want)
		require.NotErrorIs(t, err, errOther)
		assert.ErrorIs(t, err, errFlaky)
	}
}

func TestLogLines(t *testing.T) {
	for name, tt := range map[string]struct {
		errs []error
		want string
	}{
		"first-try success": {[]error{nil}, ""},
		"recovery": {[]error{errors.New("100%s\nlevel=ERROR"), nil}, `
level=INFO msg=retrying name=%d attempt=1 class=unknown wait=1s error="100%s\nlevel=ERROR"
level=INFO msg=recovered name=%d attempts=2 elapsed=1s`},
		"giving up": {[]error{errFlaky}, `
level=INFO msg=retrying name=%d attempt=1 class=unknown wait=1s error=flaky
level=INFO msg=retrying name=%d attempt=2 class=unknown wait=2s error=flaky
level=WARN msg="still failing" name=%d attempt=2 class=unknown elapsed=2s error=flaky
level=ERROR msg="gave up" name=%d reason=attempts attempts=3 elapsed=3s error=flaky`},
		"permanent at once": {[]error{retry.Permanent(errFlaky)}, `
level=INFO msg="gave up" name=%d reason=permanent attempts=1 elapsed=0s error=flaky`},
		"permanent later": {[]error{errFlaky, retry.Permanent(errFlaky)}, `
level=INFO msg=retrying name=%d attempt=1 class=unknown wait=1s error=flaky
level=ERROR msg="gave up" name=%d reason=permanent attempts=2 elapsed=1s error=flaky`},
	} {
		var log strings.Builder
		playErrors(retry.Policy{Name: "%d", MaxAttempts: 3, WarnAfter: 2 * sec, Logger: timelessLogger(&log)}, tt.errs...)
		assert.Equal(t, strings.TrimSpace(tt.want), strings.TrimSpace(log.String()), name)
	}
}

func TestCancellationIsLoggedAtInfo(t *testing.T) {
	var log strings.Builder
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_ = retry.Policy{
		Logger: timelessLogger(&log), Clock: retrytest.NewClock(),
		OnGiveUp: func(context.Context, *retry.Error) error { return errOther },
	}.Do(ctx, fail)
	assert.Equal(t, `level=INFO msg="gave up" reason=canceled attempts=0 elapsed=0s error="context canceled" give_up_error=other`+"\n", log.String())
}

func timelessLogger(log *strings.Builder) *slog.Logger {
	return slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}
