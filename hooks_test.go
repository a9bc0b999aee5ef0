package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"runtime"
	"strings"
	"sync"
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

func TestAttemptHooksSurroundEachAttempt(t *testing.T) {
	type key struct{}
	var story []string
	tell := func(what string, a retry.Attempt) {
		story = append(story, fmt.Sprint(what, " ", a.Name, " ", a.Number, " ", a.Err, " ", a.Class, " ", a.Duration, " ", a.Elapsed))
	}
	clock, errs := retrytest.NewClock(), []error{io.EOF, nil}
	err := retry.Policy{
		Name: "op", Jitter: retry.NoJitter(), Clock: clock,
		BeforeAttempt: func(ctx context.Context, a retry.Attempt) context.Context {
			tell("before", a)
			return context.WithValue(ctx, key{}, a.Number)
		},
		AfterAttempt: func(ctx context.Context, a retry.Attempt) {
			assert.Equal(t, a.Number, ctx.Value(key{}))
			tell("after", a)
		},
		OnRetry:   func(_ context.Context, a retry.Attempt, _ time.Duration) { tell("retry", a) },
		OnSuccess: func(_ context.Context, a retry.Attempt) { tell("success", a) },
	}.Do(t.Context(), func(ctx context.Context) error {
		_ = clock.Sleep(ctx, 2*sec)
		return errs[ctx.Value(key{}).(int)-1]
	})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"before op 1 <nil> unknown 0s 0s", "after op 1 EOF dropped 2s 2s", "retry op 1 EOF dropped 2s 2s",
		"before op 2 EOF dropped 0s 3s", "after op 2 <nil> unknown 2s 5s", "success op 2 <nil> unknown 2s 5s",
	}, story)
}

func TestBeforeAttemptSeesTheLimitAndMayReturnNil(t *testing.T) {
	var seen context.Context
	p := retry.Policy{AttemptTimeout: hour, BeforeAttempt: func(ctx context.Context, _ retry.Attempt) context.Context {
		seen = ctx
		return nil
	}}
	require.NoError(t, p.Do(t.Context(), func(ctx context.Context) error {
		assert.Same(t, seen, ctx)
		return ctx.Err()
	}))
	_, limited := seen.Deadline()
	assert.True(t, limited)
	assert.Error(t, seen.Err(), "the context ends with the attempt")
}

func TestAfterAttemptRunsWhenTheOperationDoesNotReturn(t *testing.T) {
	var after []error
	p := retry.Policy{AfterAttempt: func(_ context.Context, a retry.Attempt) { after = append(after, a.Err) }}
	assert.PanicsWithValue(t, "boom", func() { _ = p.Do(t.Context(), func(context.Context) error { panic("boom") }) })
	var exit sync.WaitGroup
	exit.Go(func() { _ = p.Do(t.Context(), func(context.Context) error { runtime.Goexit(); return nil }) })
	exit.Wait()
	require.Len(t, after, 2)
	assert.NotContains(t, after, nil)
}

func TestSlowAfterAttemptSpendsTheBudget(t *testing.T) {
	clock := retrytest.NewClock()
	err := retry.Policy{
		Budget: 10 * sec, Clock: clock,
		AfterAttempt: func(context.Context, retry.Attempt) { _ = clock.Sleep(t.Context(), minute) },
		OnRetry:      func(context.Context, retry.Attempt, time.Duration) { t.Error("no retry can follow") },
	}.Do(t.Context(), fail)
	gaveUp(t, err, retry.ReasonBudget)
}

func TestAttemptIsInTheContextOnlyIfAskedFor(t *testing.T) {
	require.NoError(t, retry.Do(t.Context(), func(ctx context.Context) error {
		_, ok := retry.AttemptFrom(ctx)
		assert.False(t, ok)
		return nil
	}))
}

func TestGiveUpHooksHearEveryLoop(t *testing.T) {
	var story []string
	hear := func(who string) func(*retry.Error) {
		return func(e *retry.Error) { story = append(story, fmt.Sprint(who, " ", e.Name, " ", e.GiveUpErr)) }
	}
	inner := retry.Policy{Name: "inner", MaxAttempts: 1, OnGiveUp: func(context.Context, *retry.Error) error { return errOther }}
	ctx := retry.WithGiveUpHook(retry.WithGiveUpHook(t.Context(), hear("far")), nil)
	require.NoError(t, inner.Do(ctx, succeed))
	require.Error(t, retry.Policy{Name: "outer", MaxAttempts: 1, Budget: hour}.Do(ctx, func(ctx context.Context) error {
		return inner.Do(retry.WithGiveUpHook(ctx, hear("near")), fail)
	}))
	assert.Equal(t, []string{"near inner other", "far inner other", "far outer <nil>"}, story)
}

// holdsContextError keeps its attempt's context, as an error with an *http.Response does.
type holdsContextError struct{ ctx context.Context }

func (*holdsContextError) Error() string { return "failed" }

func TestAFailureDoesNotKeepAllThoseBeforeIt(t *testing.T) {
	var previous error
	p := retry.Policy{MaxAttempts: 50, Backoff: retry.Fixed(0), BeforeAttempt: retry.WithAttempt}
	p.AfterAttempt = func(ctx context.Context, ended retry.Attempt) {
		a, _ := retry.AttemptFrom(ctx)
		assert.True(t, previous == a.Err, "the previous failure is there until the attempt is over")
		previous = ended.Err
	}
	err := p.Do(t.Context(), func(ctx context.Context) error { return &holdsContextError{ctx} })

	var last *holdsContextError
	require.ErrorAs(t, err, &last)
	a, ok := retry.AttemptFrom(last.ctx)
	require.True(t, ok)
	assert.Equal(t, 50, a.Number)
	assert.NoError(t, a.Err)
}

func TestAnInnerLoopLeavesTheOuterAttemptAlone(t *testing.T) {
	outer := retry.WithAttempt(t.Context(), retry.Attempt{Number: 2, Err: errOther})
	for _, hook := range []func(context.Context, retry.Attempt) context.Context{
		retry.WithAttempt,
		func(ctx context.Context, _ retry.Attempt) context.Context { return ctx },
		func(context.Context, retry.Attempt) context.Context { return context.WithoutCancel(outer) },
	} {
		require.Error(t, retry.Policy{Backoff: retry.Fixed(0), BeforeAttempt: hook}.Do(outer, fail))
		a, _ := retry.AttemptFrom(outer)
		assert.Equal(t, errOther, a.Err)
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

func TestPollsAreLoggedAtDebug(t *testing.T) {
	var log strings.Builder
	playErrors(retry.Policy{Logger: timelessLogger(&log)}, retry.ErrNotReady, nil)
	require.Empty(t, log.String())
	playErrors(retry.Policy{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}, retry.ErrNotReady, nil)
	assert.Contains(t, log.String(), `level=DEBUG msg=polling attempt=1 class=transient wait=1s error="not ready"`)
	assert.Contains(t, log.String(), `level=DEBUG msg=ready attempts=2`)
}

func TestLogsHoldNoSecretOfAURL(t *testing.T) {
	get := func(u string) error { return &url.Error{Op: "Get", URL: u, Err: errFlaky} }
	parse := func(u string) error { _, err := url.Parse(u); return err }
	for want, err := range map[string]error{
		`parse "postgres://db/x": invalid port "" after host`:                parse("postgres://alice:SECRET/SECRET@db/x"),
		`parse "https://": invalid port "" after host`:                       parse("https://alice:SECRET#1@db/x"),
		`Get "http://[::1]/f": flaky`:                                        get("http://[::1]/f?SECRET"),
		`bad Location header "/%/f": parse "/%/f": invalid URL escape "%/f"`: fmt.Errorf("bad Location header %q: %v", "/%/f?SECRET", parse("/%/f?SECRET")),
		`Get "http://h/f": flaky`:                                            get("http://SECRET:***@h/f?token=SECRET#SECRET"),
		`Get "http://h/a@b": flaky`:                                          get(`http://h/a@b?q=a "b" c&token=SECRET`),
		`Get "/f": flaky`:                                                    get("/f?token=SECRET"),
		`Get "h:80/f": flaky`:                                                get("SECRET@h:80/f#SECRET"),
		`load: Get "https://h": flaky`:                                       fmt.Errorf("load: %v", get("https://h?a b=SECRET")),
		"Get \"/a\": flaky\nGet \"/b\": flaky":                               errors.Join(get("/a?SECRET"), get("/b?SECRET")),
		`dial postgres://h/db: no (see https://h/help)`:                      errors.New("dial postgres://SECRET:SECRET@h/db?password=SECRET: no (see https://h/help#SECRET)"),
		`who is a@b? #1`:                                                     errors.New("who is a@b? #1"),
	} {
		var logged []string
		text := err.Error()
		logger := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if strings.HasSuffix(a.Key, "error") {
				logged = append(logged, a.Value.String())
			}
			return a
		}}))
		tr := playErrors(retry.Policy{
			MaxAttempts: 2, WarnAfter: ms, Logger: logger, OnGiveUp: func(context.Context, *retry.Error) error { return err },
		}, retry.Transient(err))
		assert.Equal(t, []string{want, want, want, want}, logged)
		assert.ErrorContains(t, tr.err, text, "the error itself is unchanged")
	}
}

func TestUnknownOutcomeIsLoggedAtErrorWhateverTheReason(t *testing.T) {
	for _, p := range []retry.Policy{{}, {RetryOutcomeUnknown: true, Shutdown: closedChannel()}} {
		var log strings.Builder
		p.Logger = slog.New(slog.NewTextHandler(&log, nil))
		playErrors(p, retry.ErrOutcomeUnknown)
		assert.Regexp(t, `level=ERROR msg="gave up" .* outcome_unknown=true`, log.String())
	}
}
