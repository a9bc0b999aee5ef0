package retry_test

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestEpisodes(t *testing.T) {
	quick, healthy, done := step{0, errFlaky}, step{hour, errFlaky}, step{}
	drop, progressDrop := step{0, io.EOF}, step{0, retry.Progress(io.EOF)}
	slowDial := step{hour, &net.OpError{Op: "dial", Err: errFlaky}}
	atOnce := retry.Policy{ReconnectAtOnce: true}

	for name, tt := range map[string]struct {
		policy retry.Policy
		steps  []step
		waits  durations
	}{
		"a healthy run resets count and delay": {
			retry.Policy{MaxAttempts: 3, ResetAfter: minute}, []step{quick, quick, healthy, quick, done}, durations{sec, 2 * sec, sec, 2 * sec},
		},
		"a healthy run does not spend the budget": {
			retry.Policy{Budget: minute, ResetAfter: 30 * sec}, []step{healthy, done}, durations{sec},
		},
		"without ResetAfter a long run resets nothing": {retry.Policy{}, []step{quick, healthy, done}, durations{sec, 2 * sec}},
		"a slow dial is not healthy": {
			retry.Policy{ResetAfter: minute}, []step{quick, slowDial, done}, durations{sec, 2 * sec},
		},
		"a cut attempt is not healthy": {
			retry.Policy{ResetAfter: minute, AttemptTimeout: 2 * minute}, []step{quick, healthy, done}, durations{sec, 2 * sec},
		},
		"progress resets count and delay": {
			retry.Policy{MaxAttempts: 3}, []step{quick, quick, {0, retry.Progress(errFlaky)}, quick, done}, durations{sec, 2 * sec, sec, 2 * sec},
		},
		"one immediate reconnect, then the starting delay": {atOnce, []step{drop, drop, drop, done}, durations{0, sec, 2 * sec}},
		"no immediate reconnect unless asked for":          {retry.Policy{}, []step{drop, done}, durations{sec}},
		"none after another kind of failure":               {atOnce, []step{quick, drop, done}, durations{sec, 2 * sec}},
		"none against a hint":                              {atOnce, []step{{0, retry.WithRetryAfter(io.EOF, 5*sec)}, done}, durations{5 * sec}},
		"progress never gives two in a row": {
			atOnce, []step{progressDrop, progressDrop, progressDrop, progressDrop, done}, durations{0, sec, 0, sec},
		},
		"healthy runs do": {
			retry.Policy{ReconnectAtOnce: true, ResetAfter: minute}, []step{{hour, io.EOF}, {hour, io.EOF}, done}, durations{0, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tr := play(tt.policy, tt.steps...)
			require.NoError(t, tr.err)
			assert.Equal(t, tt.waits, tr.waits)
		})
	}
}

func TestEpisodeBeginsAtTheFailureThatOpenedIt(t *testing.T) {
	tr := play(retry.Policy{Name: "feed", ResetAfter: minute, Budget: 10 * sec},
		step{sec, errFlaky}, step{hour, io.EOF}, step{2 * sec, errOther})
	assert.Equal(t, []retry.Attempt{
		{Name: "feed", Number: 1, Err: errFlaky, Duration: sec, Elapsed: sec},
		{Name: "feed", Number: 1, Err: io.EOF, Class: retry.ClassDropped, Duration: hour},
		{Name: "feed", Number: 2, Err: errOther, Duration: 2 * sec, Elapsed: 3 * sec},
	}, tr.retried)
	e := gaveUp(t, tr.err, retry.ReasonBudget)
	assert.Equal(t, 4, e.Attempts)
	assert.Equal(t, hour+9*sec, e.Elapsed)
}

func TestProgressDoesNotRenewTheBudget(t *testing.T) {
	tr := playErrors(retry.Policy{Budget: 10 * sec}, retry.Progress(errFlaky))
	assert.Equal(t, 10, gaveUp(t, tr.err, retry.ReasonBudget).Attempts)
}

func TestRealFailureOutlivesABareContextError(t *testing.T) {
	for name, tt := range map[string]struct {
		last  func(ctx context.Context) error
		keeps bool
	}{
		"the context's error": {context.Context.Err, true},
		"its cause":           {context.Cause, true},
		"wrapped":             {func(ctx context.Context) error { return &net.OpError{Op: "read", Err: ctx.Err()} }, true},
		"inner loop":          {func(ctx context.Context) error { return retry.Do(ctx, succeed) }, true},
		"marked":              {func(ctx context.Context) error { return retry.Permanent(ctx.Err()) }, false},
		"unknown outcome":     {func(ctx context.Context) error { return errors.Join(retry.ErrOutcomeUnknown, ctx.Err()) }, false},
		"with more to say":    {func(ctx context.Context) error { return errors.Join(io.EOF, ctx.Err()) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			var last error
			err := retry.Policy{Backoff: retry.Fixed(0)}.Do(ctx, func(ctx context.Context) error {
				if last == nil {
					last = errFlaky
				} else {
					cancel(errOther)
					last = tt.last(ctx)
				}
				return last
			})
			if tt.keeps {
				last = errFlaky
			}
			assert.Equal(t, last, gaveUp(t, err, retry.ReasonCanceled).Err)
		})
	}
}

func TestSomebodyElsesTimeoutIsARealFailure(t *testing.T) {
	tr := playErrors(retry.Policy{MaxAttempts: 2}, errFlaky, context.DeadlineExceeded)
	assert.Equal(t, context.DeadlineExceeded, gaveUp(t, tr.err, retry.ReasonAttempts).Err)
}
