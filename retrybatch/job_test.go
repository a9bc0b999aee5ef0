package retrybatch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retrytest"
)

var (
	errFlaky    = errors.New("flaky")
	errRejected = &textproto.Error{Code: 553, Msg: "bad name"}
	errBusy     = &textproto.Error{Code: 421, Msg: "too many users"}
	errPassword = &textproto.Error{Code: 530, Msg: "login incorrect"}
	errLostAck  = fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, io.EOF)
)

type (
	job    = retrybatch.Job[int, string]
	faults = map[string][]error // by item, or "open": the results in turn; the last repeats
)

// scripted returns a job, and its story: "(" for Open, ")" for Close, an item for
// Do, and "!" before an item for Park.
func scripted(script faults) (job, *strings.Builder, *retrytest.Clock) {
	story, clock, tries := &strings.Builder{}, retrytest.NewClock(), map[string]int{}
	next := func(key, word string) error {
		story.WriteString(word)
		tries[key]++
		if errs := script[key]; len(errs) > 0 {
			return errs[min(tries[key], len(errs))-1]
		}
		return nil
	}
	return job{
		Policy: retry.Policy{Backoff: retry.Exponential{Base: time.Minute}, Jitter: retry.NoJitter(), Clock: clock},
		Step:   retry.Policy{Jitter: retry.NoJitter()},
		Open:   func(context.Context) (int, error) { return 0, next("open", "(") },
		Close:  func(int) error { return next("close", ")") },
		Do:     func(_ context.Context, _ int, item string) error { return next(item, item) },
		Park:   func(_ context.Context, item string, _ error) error { return next("park", "!"+item) },
	}, story, clock
}

func summary(r retrybatch.Report[string]) string {
	var failed string
	for _, f := range r.Failed {
		failed += fmt.Sprint(f.Item, f.Attempts)
	}
	return strings.Join(r.Done, "") + "/" + failed + "/" + strings.Join(r.Pending, "")
}

func TestStories(t *testing.T) {
	for name, tt := range map[string]struct {
		items  string
		script faults
		story  string
		report string // done/failed with attempts/pending
		waits  string
	}{
		"no items":    {"", nil, "", "//", "[]"},
		"all is well": {"abc", faults{"close": {errFlaky}}, "(abc)", "abc//", "[]"},
		"each item starts the inner delay afresh": {
			"abcd", faults{"c": {errFlaky, errFlaky, nil}, "d": {errFlaky, nil}}, "(abcccdd)", "abcd//", "[1s 2s 1s]",
		},
		"progress starts the outer delay afresh": {
			"ab", faults{"open": {errFlaky, nil}, "a": {io.EOF, nil}, "b": {io.EOF, nil}}, "((a)(ab)(b)", "ab//", "[1m0s 2m0s 1m0s]",
		},
		"three inside five":        {"a", faults{"a": {errFlaky}}, strings.Repeat("(aaa)", 5) + "!a", "/a15/", ""},
		"wrong password":           {"abc", faults{"open": {errPassword}}, "(", "//abc", "[]"},
		"rejected item":            {"abc", faults{"b": {errRejected}}, "(ab!bc)", "ac/b1/", "[]"},
		"killer item":              {"abc", faults{"a": {io.EOF}}, "(a)(a)(bca)(a)(a)(a)(a)!a", "bc/a7/", ""},
		"server goes away":         {"abc", faults{"b": {io.EOF}, "open": {nil, errFlaky}}, "(ab)((((!b", "a/b1/c", ""},
		"overloaded item":          {"ab", faults{"a": {errBusy}, "b": {errBusy}}, "(a)(a)(b)(b)(a)", "//ab", ""},
		"overloaded login":         {"ab", faults{"a": {io.EOF}, "open": {nil, errBusy}}, "(a)((((", "//ab", ""},
		"unknown outcome":          {"ab", faults{"a": {retry.ErrOutcomeUnknown}}, "(a!a)(b)", "b/a1/", "[1m0s]"},
		"a hint outlives its item": {"ab", faults{"a": {retry.WithRetryAfter(errLostAck, 5*time.Minute)}}, "(a!a)(b)", "b/a1/", "[5m0s]"},
		"lost with the connection": {"abc", faults{"a": {errLostAck}, "c": {errLostAck}}, "(a!a)(bc!c)", "b/a1c1/", "[1m0s]"},
		"marked as dropped":        {"a", faults{"a": {retry.Mark(errRejected, retry.ClassDropped), nil}}, "(a)(a)", "a//", "[1m0s]"},
		"a hint passes out":        {"a", faults{"a": {retry.WithRetryAfter(errBusy, 5*time.Minute), nil}}, "(a)(a)", "a//", "[5m0s]"},
	} {
		t.Run(name, func(t *testing.T) {
			j, story, clock := scripted(tt.script)
			report, err := j.Run(t.Context(), strings.Split(tt.items, ""))
			assert.Equal(t, tt.story, story.String())
			assert.Equal(t, tt.report, summary(report))
			assert.Equal(t, strings.HasSuffix(tt.report, "//"), err == nil, err)
			if tt.waits != "" {
				assert.Equal(t, tt.waits, fmt.Sprint(clock.Waits()))
			}
		})
	}
}

func TestFailuresSayWhy(t *testing.T) {
	errDisk := errors.New("disk full")
	j, _, _ := scripted(faults{"a": {errRejected}, "b": {io.EOF}, "open": {nil, errFlaky}, "park": {nil, errDisk}})
	report, err := j.Run(t.Context(), []string{"a", "b", "c"})
	require.EqualError(t, err, "0 done, 2 failed, 1 pending: gave up after 5 attempts in 15m0s (attempts exhausted): flaky; Park failed: disk full")
	require.ErrorIs(t, err, errRejected)
	require.Len(t, report.Failed, 2)
	require.NoError(t, report.Failed[0].ParkErr)
	require.ErrorIs(t, report.Failed[1].Err, io.EOF)
	require.ErrorContains(t, report.Failed[1].Err, "EOF; the job ended on: flaky")
	assert.Equal(t, errDisk, report.Failed[1].ParkErr)
}

func TestHandoverIsNotGivingUp(t *testing.T) {
	j, _, _ := scripted(faults{"a": {io.EOF, nil}, "b": {errFlaky, errFlaky, errFlaky, nil}, "c": {errRejected}})
	var log strings.Builder
	var gaveUp []error
	j.Policy.Logger = slog.New(slog.NewTextHandler(&log, nil))
	j.Step.OnGiveUp = func(_ context.Context, e *retry.Error) error { gaveUp = append(gaveUp, e.Err); return nil }
	_, err := j.Run(t.Context(), []string{"a", "b", "c"})
	require.Error(t, err)
	assert.Equal(t, []error{errRejected}, gaveUp)
	assert.Equal(t, 1, strings.Count(log.String(), "gave up"), log.String())
	assert.Equal(t, 4, strings.Count(log.String(), "retrying"), "the Step inherits the Logger")
}

func TestSettings(t *testing.T) {
	excuse := retry.Match(retry.ClassTransient, errRejected)
	for name, tt := range map[string]struct {
		set           func(*job)
		fault         error
		story, report string
	}{
		"Classify is inherited":            {func(j *job) { j.Policy.Classify = excuse }, errRejected, "(aaa)(ab)", "ab//"},
		"the Step's own holds outside":     {func(j *job) { j.Step.Classify = excuse }, errRejected, "(aaa)(ab)", "ab//"},
		"RetryOutcomeUnknown is inherited": {func(j *job) { j.Policy.RetryOutcomeUnknown = true }, retry.ErrOutcomeUnknown, "(aaa)(ab)", "ab//"},
		"the Step's own stays inside":      {func(j *job) { j.Step.RetryOutcomeUnknown = true }, retry.ErrOutcomeUnknown, "(aaa!a)(b)", "b/a3/"},
		"a throttled Step ends the job":    {func(j *job) { j.Step.Throttle = retry.NewThrottle(1, 0) }, errFlaky, "(aa)!a", "/a2/b"},
		"Close and Park are optional":      {func(j *job) { j.Close, j.Park = nil, nil }, errRejected, "(ab", "b/a1/"},
	} {
		j, story, _ := scripted(faults{"a": {tt.fault, tt.fault, tt.fault, nil}})
		tt.set(&j)
		report, _ := j.Run(t.Context(), []string{"a", "b"})
		assert.Equal(t, tt.story, story.String(), name)
		assert.Equal(t, tt.report, summary(report), name)
	}
}

func TestInvalidJobLeavesAllPending(t *testing.T) {
	for text, spoil := range map[string]func(*job){
		"Job.Open is nil": func(j *job) { j.Open = nil },
		"Job.Do is nil":   func(j *job) { j.Do = nil },
		"Job.Policy":      func(j *job) { j.Policy.Budget = -1 },
		"Job.Step":        func(j *job) { j.Step.MaxAttempts = -2 },
	} {
		j, story, _ := scripted(nil)
		spoil(&j)
		report, err := j.Run(t.Context(), []string{"a", "b"})
		require.ErrorIs(t, err, retry.ErrInvalidPolicy)
		require.ErrorContains(t, err, text)
		assert.Equal(t, "//ab", summary(report))
		assert.Empty(t, story.String())
	}
}

func TestPanicClosesTheConnection(t *testing.T) {
	j, story, _ := scripted(nil)
	j.Do = func(context.Context, int, string) error { panic("boom") }
	assert.Panics(t, func() { _, _ = j.Run(t.Context(), []string{"a"}) })
	assert.Equal(t, "()", story.String())
}

func TestThrottledStepIsTheReasonThatTheJobGives(t *testing.T) {
	j, _, _ := scripted(faults{"a": {errFlaky}})
	var log strings.Builder
	j.Policy.Logger, j.Step.Throttle = slog.New(slog.NewTextHandler(&log, nil)), retry.NewThrottle(1, 0)
	_, err := j.Run(t.Context(), []string{"a"})
	require.ErrorContains(t, err, "(retries throttled): flaky")
	assert.Contains(t, log.String(), `level=ERROR msg="gave up" reason=throttled`)
}

func TestStepWithNoMaxAttemptsTakesEveryStep(t *testing.T) {
	j, story, _ := scripted(faults{"a": {errFlaky}})
	j.Policy.MaxAttempts, j.Step.Backoff = 1, retry.Steps{1, 2, 3}
	_, _ = j.Run(t.Context(), []string{"a"})
	assert.Equal(t, "(aaaa)!a", story.String())
}
