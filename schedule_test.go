package retry_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func upTo(r *rand.Rand, d time.Duration) time.Duration { return 1 + time.Duration(r.Int64N(int64(d))) }

// randomPolicy leaves out what Next ignores.
func randomPolicy(r *rand.Rand) retry.Policy {
	return retry.Policy{
		MaxAttempts: 1 + r.IntN(12),
		Backoff: pick[retry.Backoff](r, nil, retry.Fixed(upTo(r, minute)), retry.Steps{0, upTo(r, sec), upTo(r, hour)},
			retry.Exponential{Base: upTo(r, 10*sec), Factor: 1 + 3*r.Float64(), OverloadBase: upTo(r, minute)}),
		MaxDelay:            upTo(r, 5*minute),
		Jitter:              pick(r, retry.NoJitter(), retry.FullJitter(), retry.EqualJitter(), retry.RangedJitter(0.2, 4)),
		MaxRetryAfter:       pick(r, 0, upTo(r, 3*minute)),
		Budget:              pick(r, 0, upTo(r, 10*minute)),
		RetryOutcomeUnknown: r.IntN(2) == 0,
	}
}

func randomSteps(r *rand.Rand, extra ...error) []step {
	steps := make([]step, 30)
	for i := range len(steps) - 1 {
		errs := append([]error{
			errFlaky, io.EOF, retry.Mark(errFlaky, retry.ClassOverloaded), retry.WithRetryAfter(errFlaky, upTo(r, 2*minute)),
		}, extra...)
		if r.IntN(12) == 0 {
			errs = []error{nil, retry.Permanent(errFlaky), retry.ErrOutcomeUnknown}
		}
		steps[i] = step{pick(r, 0, upTo(r, minute)), pick(r, errs...)}
	}
	return steps
}

func TestPromisesHoldForRandomPolicies(t *testing.T) {
	reasons := map[retry.Reason]bool{}
	for seed := range uint64(3000) {
		r := seeded(seed)
		p := randomPolicy(r)
		p.Rand, p.ReconnectAtOnce = r.Float64, r.IntN(2) == 0
		p.Jitter = pick(r, p.Jitter, retry.DecorrelatedJitter())
		p.ResetAfter, p.AttemptTimeout = pick(r, 0, upTo(r, 30*sec)), pick(r, 0, 30*sec+upTo(r, 30*sec))
		p.Throttle = pick(r, nil, retry.NewThrottle(3, 0.1))
		var seen []error
		p.OnGiveUp = func(_ context.Context, e *retry.Error) error { seen = append(seen, e); return nil }

		tr := play(p, randomSteps(r, retry.Progress(io.EOF))...)

		for i, failed := range tr.retried {
			require.Less(t, failed.Number, p.MaxAttempts, "seed %d", seed)
			hint, _ := retry.RetryAfter(failed.Err)
			require.GreaterOrEqual(t, tr.waits[i], hint, "seed %d", seed)
			require.LessOrEqual(t, tr.waits[i], max(p.MaxDelay, hint+hint/5+1), "seed %d", seed)
			require.Equal(t, tr.starts[i]+failed.Duration+tr.waits[i], tr.starts[i+1], "seed %d", seed)
			if p.Budget > 0 {
				require.Less(t, failed.Elapsed+tr.waits[i], p.Budget, "seed %d", seed)
			}
		}
		if p.Budget > 0 && p.ResetAfter == 0 {
			require.Less(t, tr.starts[len(tr.starts)-1], p.Budget, "seed %d", seed)
			require.LessOrEqual(t, tr.ended, p.Budget, "seed %d", seed)
		}
		var e *retry.Error
		if !errors.As(tr.err, &e) {
			require.NoError(t, tr.err, "seed %d", seed)
			require.Empty(t, seen, "seed %d", seed)
			continue
		}
		require.Len(t, seen, 1, "seed %d", seed)
		require.Same(t, tr.err, seen[0], "seed %d", seed)
		require.Len(t, tr.starts, e.Attempts, "seed %d", seed)
		require.Error(t, e.Err, "seed %d", seed)
		reasons[e.Reason] = true
	}
	assert.Len(t, reasons, 5, "the seeds should reach every reason that needs no context")
}

func TestNextAgreesWithDo(t *testing.T) {
	for seed := range uint64(2000) {
		r := seeded(seed)
		p, steps := randomPolicy(r), randomSteps(r)
		p.MaxRetryAfter = max(p.MaxRetryAfter, minute) // their defaults differ
		p.Rand = seeded(seed).Float64
		tr := play(p, steps...)

		p.Rand = seeded(seed).Float64
		for i, failed := range tr.retried {
			wait, err := p.Next(retry.Attempt{Number: failed.Number, Err: failed.Err, Elapsed: failed.Elapsed})
			require.NoError(t, err, "seed %d", seed)
			require.Equal(t, tr.waits[i], wait, "seed %d", seed)
		}
		if e := new(retry.Error); errors.As(tr.err, &e) {
			_, err := p.Next(retry.Attempt{Number: e.Attempts, Err: e.Err, Elapsed: e.Elapsed})
			gaveUp(t, err, e.Reason)
			text, _, _ := strings.Cut(e.Error(), "; an earlier attempt") // of which Next is not told
			require.EqualError(t, err, text, "seed %d", seed)
		}
	}
}

func TestNextIgnoresWhatNeedsARunningCall(t *testing.T) {
	p := retry.Policy{
		Jitter: retry.NoJitter(), ReconnectAtOnce: true, Throttle: retry.NewThrottle(1, 0),
		OnRetry:  func(context.Context, retry.Attempt, time.Duration) { panic("OnRetry ran") },
		OnGiveUp: func(context.Context, *retry.Error) error { panic("OnGiveUp ran") },
	}
	for number, want := range map[int]time.Duration{1: sec, 3: 4 * sec} {
		wait, err := p.Next(retry.Attempt{Number: number, Err: retry.Progress(io.EOF)})
		require.NoError(t, err)
		assert.Equal(t, want, wait)
	}
	_, err := p.Next(retry.Attempt{Number: 5, Err: errFlaky})
	gaveUp(t, err, retry.ReasonAttempts)
	assert.Equal(t, 1.0, p.Throttle.Tokens())
}

func TestNextRefusesAnAttemptThatIsNoFailure(t *testing.T) {
	for text, failed := range map[string]retry.Attempt{"Err is nil": {Number: 1}} {
		_, err := retry.Policy{}.Next(failed)
		require.ErrorIs(t, err, retry.ErrInvalidPolicy)
		assert.ErrorContains(t, err, text)
	}
}

func TestScheduleBoundsHoldAndAreTight(t *testing.T) {
	for name, jitter := range realJitters() {
		p := retry.Policy{MaxAttempts: 8, MaxDelay: 20 * sec, Jitter: jitter, Rand: seeded(1).Float64}
		rows := p.Schedule().Rows[1:]
		least, most := longest, time.Duration(0)
		for range 500 {
			waits := playErrors(p, errFlaky).waits
			for i, row := range rows {
				require.GreaterOrEqual(t, waits[i], row.MinWait, name)
				require.LessOrEqual(t, waits[i], row.MaxWait, name)
			}
			least, most = min(least, waits[6]), max(most, waits[6])
		}
		assert.InDelta(t, rows[6].MinWait, least, float64(500*ms), name)
		assert.InDelta(t, rows[6].MaxWait, most, float64(500*ms), name)
	}
}

func TestScheduleIsCutAtAHundredRows(t *testing.T) {
	for attempts, reason := range map[int]retry.Reason{100: retry.ReasonAttempts, 101: 0, retry.Unlimited: 0} {
		s := retry.Policy{MaxAttempts: attempts, MaxDelay: longest}.Schedule()
		require.Len(t, s.Rows, 100)
		assert.Equal(t, reason, s.Reason)
		assert.Equal(t, longest, s.Rows[99].At)
	}
	assert.Contains(t, retry.Policy{MaxAttempts: retry.Unlimited}.Schedule().String(), "and so on")
	assert.Contains(t, retry.Policy{Budget: -1}.Schedule().String(), "invalid")
}

func TestNextCountsANumberBelowOneAsOne(t *testing.T) {
	for _, number := range []int{math.MinInt, 0, 1} {
		wait, err := retry.Policy{Jitter: retry.NoJitter()}.Next(retry.Attempt{Number: number, Err: errFlaky})
		require.NoError(t, err)
		assert.Equal(t, sec, wait)
	}
}

func TestNextRequeuesWhatIsNoFaultOfTheJob(t *testing.T) {
	invalid := retry.Policy{Budget: -1}.Do(t.Context(), succeed)
	for _, p := range []retry.Policy{{}, {Classify: retry.Only(retry.Classify)}} {
		for _, err := range []error{invalid, playErrors(retry.Policy{}, invalid).err, context.Canceled, cancelledOn(context.Canceled)} {
			assert.Equal(t, retry.ClassTransient, nextClass(p, err), err)
			assert.Equal(t, retry.ClassPermanent, p.ClassOf(err), "in Do: %v", err)
			assert.Equal(t, retry.ClassPermanent, nextClass(p, errors.Join(err, errAborted, sql.ErrNoRows)), err)
			assert.Equal(t, retry.ClassPermanent, nextClass(p, retry.Permanent(err)), err)
		}
	}
}

func TestNextUnderAnInvalidPolicyRequeuesAndSaysWhy(t *testing.T) {
	var own, standard strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&standard, nil)))
	for log, logger := range map[*strings.Builder]*slog.Logger{&own: slog.New(slog.NewTextHandler(&own, nil)), &standard: nil} {
		p := retry.Policy{Budget: -sec, MaxAttempts: 1, Logger: logger}
		for err, want := range map[error]time.Duration{
			errFlaky: minute, context.Canceled: minute, retry.WithRetryAfter(errFlaky, hour): hour, retry.WithRetryAfter(errFlaky, longest): 24 * hour,
		} {
			wait, giveUp := p.Next(retry.Attempt{Number: 100, Err: err})
			require.NoError(t, giveUp)
			assert.Equal(t, want, wait)
		}
		for _, err := range []error{sql.ErrNoRows, retry.ErrOutcomeUnknown} {
			_, giveUp := p.Next(retry.Attempt{Number: 1, Err: err})
			gaveUp(t, giveUp, retry.ReasonPermanent)
		}
		assert.Regexp(t, `level=ERROR msg="invalid policy" error=".*Budget is -1s`, log.String())
	}
}
