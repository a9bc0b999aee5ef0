package retry_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

const (
	ms      = time.Millisecond
	sec     = time.Second
	minute  = time.Minute
	hour    = time.Hour
	longest = time.Duration(math.MaxInt64)
)

type durations = []time.Duration

var (
	errFlaky = errors.New("flaky")
	errOther = errors.New("other")
)

func fail(context.Context) error    { return errFlaky }
func succeed(context.Context) error { return nil }

// step is one scripted attempt: it takes so long, and then returns err.
type step struct {
	takes time.Duration
	err   error
}

// trace is what happened in a scripted call.
type trace struct {
	err     error
	starts  durations // of the attempts
	waits   durations // as told to OnRetry, so with the immediate ones
	retried []retry.Attempt
	ended   time.Duration
}

// play runs the steps on a test clock, and repeats the last. It turns jitter off
// unless the policy names one.
func play(p retry.Policy, steps ...step) trace {
	var tr trace
	clock := retrytest.NewClock()
	p.Clock = clock
	if p.Jitter == nil {
		p.Jitter = retry.NoJitter()
	}
	p.OnRetry = func(_ context.Context, failed retry.Attempt, wait time.Duration) {
		tr.waits, tr.retried = append(tr.waits, wait), append(tr.retried, failed)
	}
	tr.err = p.Do(context.Background(), func(ctx context.Context) error {
		s := steps[min(len(tr.starts), len(steps)-1)]
		tr.starts = append(tr.starts, clock.Elapsed())
		if err := clock.Sleep(ctx, s.takes); err != nil {
			return err
		}
		return s.err
	})
	tr.ended = clock.Elapsed()
	return tr
}

// playErrors is play with attempts that take no time.
func playErrors(p retry.Policy, errs ...error) trace {
	steps := make([]step, len(errs))
	for i, err := range errs {
		steps[i].err = err
	}
	return play(p, steps...)
}

func gaveUp(t *testing.T, err error, reason retry.Reason) *retry.Error {
	t.Helper()
	var e *retry.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, reason.String(), e.Reason.String(), "error: %v", err)
	return e
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func realJitters() map[string]retry.Jitter {
	return map[string]retry.Jitter{
		"ranged":       retry.RangedJitter(0.5, 1.5),
		"upward":       retry.RangedJitter(1, 10),
		"full":         retry.FullJitter(),
		"equal":        retry.EqualJitter(),
		"decorrelated": retry.DecorrelatedJitter(),
	}
}
