package manual_test

import (
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func TestWaitsDouble(t *testing.T) {
	clk := retrytest.NewClock()
	policy := retry.Policy{MaxAttempts: 4, Jitter: retry.NoJitter(), Clock: clk}

	err := policy.Do(t.Context(), func(context.Context) error { return io.EOF })

	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, []time.Duration{time.Second, 2 * time.Second, 4 * time.Second}, clk.Waits())
}

func TestSlowAttemptsAreCut(t *testing.T) {
	clk := retrytest.NewClock()
	policy := retry.Policy{MaxAttempts: 2, AttemptTimeout: 5 * time.Second, Jitter: retry.NoJitter(), Clock: clk}

	err := policy.Do(t.Context(), func(ctx context.Context) error { return clk.Sleep(ctx, time.Hour) })

	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, (5+1+5)*time.Second, clk.Elapsed())
}

func TestOnlyADeadlineOnTheTestClockIsForeseen(t *testing.T) {
	clk := retrytest.NewClock()
	policy := retry.Policy{Backoff: retry.Fixed(time.Hour), Clock: clk}
	var e *retry.Error

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.ErrorAs(t, policy.Do(ctx, policiesDown(new(0))), &e)
	assert.Equal(t, retry.ReasonAttempts, e.Reason)

	ctx, cancel = clk.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.ErrorAs(t, policy.Do(ctx, policiesDown(new(0))), &e)
	assert.Equal(t, retry.ReasonDeadline, e.Reason)
}

func TestSeededJitterRepeats(t *testing.T) {
	waits := func(seed uint64) []time.Duration {
		clk := retrytest.NewClock()
		policy := retry.Policy{Clock: clk, Rand: rand.New(rand.NewPCG(seed, 0)).Float64}
		require.Error(t, policy.Do(t.Context(), func(context.Context) error { return io.EOF }))
		return clk.Waits()
	}

	assert.Equal(t, waits(1), waits(1))
	assert.NotEqual(t, waits(1), waits(2))
}

func TestConstantRandPicksAPointInTheRange(t *testing.T) {
	for random, want := range map[float64]int64{0: 500, 0.5: 1000, 1: 1500} {
		policy := retry.Policy{Rand: func() float64 { return random }}
		wait, err := policy.Next(retry.Attempt{Number: 1, Err: io.EOF})
		require.NoError(t, err)
		assert.Equal(t, want, wait.Milliseconds())
	}
}

func TestShutdownInterruptsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, shutDown := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- retry.Unattended().Do(ctx, func(context.Context) error { return io.EOF }) }()

		time.Sleep(10 * time.Second) // inside the first wait, which is at least 15 s
		shutDown()

		assert.EqualError(t, <-done, "gave up after 1 attempt in 10s (canceled): EOF")
	})
}

// announcingMock reports each wait once its timer is set.
type announcingMock struct {
	*clock.Mock
	waits chan time.Duration
}

func (m announcingMock) After(d time.Duration) <-chan time.Time {
	fired := m.Mock.After(d)
	m.waits <- d
	return fired
}

func TestStepByStep(t *testing.T) {
	mock := announcingMock{clock.NewMock(), make(chan time.Duration)}
	policy := retry.Policy{MaxAttempts: 3, Jitter: retry.NoJitter(), Clock: mock}
	done := make(chan error)
	go func() { done <- policy.Do(t.Context(), func(context.Context) error { return io.EOF }) }()

	mock.Add(<-mock.waits)
	mock.Add(<-mock.waits)

	assert.EqualError(t, <-done, "gave up after 3 attempts in 3s (attempts exhausted): EOF")
}

func TestPolicyFitsBetweenRuns(t *testing.T) {
	policy := retry.Policy{MaxAttempts: 6, Backoff: retry.Exponential{Base: 30 * time.Second}}
	require.Equal(t, retry.ReasonAttempts, policy.Schedule().Reason)

	var worst time.Duration
	for _, row := range policy.Schedule().Rows {
		worst += row.MaxWait
	}
	assert.Less(t, worst, 30*time.Minute)
}

func TestUnderABudgetShortWaitsAddAttemptsThatTheScheduleLacks(t *testing.T) {
	clk := retrytest.NewClock()
	policy := retry.Policy{Backoff: retry.Steps{time.Second, time.Minute}, Budget: 50 * time.Second, Clock: clk, Rand: func() float64 { return 0 }}
	schedule := policy.Schedule()
	require.Equal(t, retry.ReasonBudget, schedule.Reason)
	require.Len(t, schedule.Rows, 2)

	require.Error(t, policy.Do(t.Context(), func(context.Context) error { return io.EOF }))

	assert.Greater(t, clk.Elapsed(), schedule.Rows[1].MaxWait)
	assert.Less(t, clk.Elapsed(), policy.Budget)
}
