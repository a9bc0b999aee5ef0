package retrybatch_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
)

func TestHungClientIsFreed(t *testing.T) {
	type hungJob = retrybatch.Job[chan struct{}, string]
	for name, tt := range map[string]struct {
		job      hungJob
		deadline time.Duration
		result   error // of the hung call, once it is freed
		report   string
	}{
		"by the budget":          {hungJob{Policy: retry.Policy{Budget: time.Hour}}, 0, errRejected, "a/b1/c"},
		"also with ResetAfter":   {hungJob{Policy: retry.Policy{Budget: time.Hour, ResetAfter: time.Second}}, 0, io.EOF, "a/b1/c"},
		"by the caller":          {hungJob{}, time.Hour, errRejected, "a//bc"},
		"marked, by the caller":  {hungJob{}, time.Hour, retry.Permanent(io.EOF), "a//bc"},
		"marked, by a timeout":   {hungJob{Step: retry.Policy{AttemptTimeout: time.Hour}}, 0, retry.Permanent(io.EOF), "ac/b1/"},
		"with a lost answer":     {hungJob{}, time.Hour, errLostAck, "a/b1/c"},
		"by the outer timeout":   {hungJob{Policy: retry.Policy{AttemptTimeout: time.Hour}}, 0, io.EOF, "abc//"},
		"by the Step's timeout":  {hungJob{Step: retry.Policy{AttemptTimeout: time.Hour}}, 0, errRejected, "abc//"},
		"as the item goes after": {hungJob{Step: retry.Policy{Budget: time.Hour}}, 0, nil, "abc//"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(tt.deadline, 100*time.Hour))
				defer cancel()
				began, hung, j := time.Now(), false, tt.job
				j.Open = func(context.Context) (chan struct{}, error) { return make(chan struct{}), nil }
				j.Close = func(c chan struct{}) error { close(c); return nil }
				j.Do = func(_ context.Context, closed chan struct{}, item string) error {
					select {
					case <-closed:
						t.Errorf("%s was sent on a closed connection", item)
					default:
					}
					if item != "b" || hung {
						return nil
					}
					hung = true
					<-closed
					assert.Equal(t, time.Hour, time.Since(began))
					return tt.result
				}
				report, _ := j.Run(ctx, []string{"a", "b", "c"})
				assert.Equal(t, tt.report, summary(report))
			})
		})
	}
}

func TestLongConnectionResetsTheCountButNotTheBudget(t *testing.T) {
	j, _, clock := scripted(nil)
	j.Policy.ResetAfter, j.Policy.Budget = time.Minute, time.Hour
	j.Do = func(ctx context.Context, _ int, _ string) error {
		return errors.Join(clock.Sleep(ctx, 5*time.Minute), io.EOF)
	}
	report, err := j.Run(t.Context(), []string{"a"})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, "/a10/", summary(report))
}

func TestNoTimeBeforeTheCallersDeadlineParksNothing(t *testing.T) {
	j, _, clock := scripted(faults{"a": {io.EOF}})
	ctx, cancel := clock.WithTimeout(t.Context(), time.Second)
	defer cancel()
	report, err := j.Run(ctx, []string{"a", "b"})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, "//ab", summary(report))
}

func TestStepsOwnTimeIsNotHealth(t *testing.T) {
	for name, step := range map[string]retry.Policy{
		"timeouts": {AttemptTimeout: time.Minute},
		"waits":    {Backoff: retry.Fixed(time.Hour)},
	} {
		j, story, clock := scripted(nil)
		j.Step, j.Policy.MaxAttempts, j.Policy.ResetAfter, j.Policy.Budget = step, 3, 30*time.Second, 100*time.Hour
		j.Do = func(ctx context.Context, _ int, _ string) error {
			return cmp.Or(clock.Sleep(ctx, 2*step.AttemptTimeout), errFlaky)
		}
		_, err := j.Run(t.Context(), []string{"a"})
		require.ErrorContains(t, err, "attempts exhausted", name)
		assert.Equal(t, "()()()!a", story.String(), name)
	}
}

func TestOverloadThatHasPassedExcusesNoItem(t *testing.T) {
	j, _, clock := scripted(faults{"a": {errBusy, nil}})
	j.Policy.AttemptTimeout = time.Second
	send := j.Do
	j.Do = func(ctx context.Context, conn int, item string) error {
		if item == "b" {
			return clock.Sleep(ctx, time.Hour)
		}
		return send(ctx, conn, item)
	}
	report, _ := j.Run(t.Context(), []string{"a", "b"})
	assert.Equal(t, "a/b5/", summary(report))
}

// due has a deadline, but its timer has yet to fire.
type due struct {
	context.Context
	at time.Time
}

func (d due) Deadline() (time.Time, bool) { return d.at, true }

func TestFailureAtTheDeadlineIsCutBeforeTheContextSaysSo(t *testing.T) {
	j, _, clock := scripted(nil)
	j.Policy.Classify = retry.Match(retry.ClassPermanent, os.ErrDeadlineExceeded)
	j.Do = func(ctx context.Context, _ int, _ string) error {
		return cmp.Or(clock.Sleep(ctx, time.Second), os.ErrDeadlineExceeded)
	}
	report, _ := j.Run(due{t.Context(), clock.Now().Add(time.Second)}, []string{"a", "b"})
	assert.Equal(t, "//ab", summary(report))
}

// lateNews is cancelled just after the nth time that it is asked.
type lateNews struct {
	context.Context
	cancel context.CancelFunc
	n      int
}

func (l *lateNews) Err() error {
	err := l.Context.Err()
	if l.n--; l.n == 0 {
		l.cancel()
	}
	return err
}

func TestCancellingBetweenItemsIsNotGivingUpOnOne(t *testing.T) {
	for n := 1; n <= 4; n++ {
		j, _, _ := scripted(nil)
		j.Close = nil
		j.Step.OnGiveUp = func(context.Context, *retry.Error) error { t.Errorf("the hook ran for n = %d", n); return nil }
		ctx, cancel := context.WithCancel(t.Context())
		report, err := j.Run(&lateNews{ctx, cancel, n}, []string{"a", "b", "c", "d", "e"})
		require.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, report.Failed)
	}
}

func TestBothLoopsWaitForAToken(t *testing.T) {
	j, story, clock := scripted(faults{"open": {errFlaky, errFlaky, nil}, "a": {errFlaky, errFlaky, nil}})
	j.Policy.Throttle, j.Policy.ThrottleWait = retry.NewThrottle(1, 0), time.Minute
	j.Step.Throttle, j.Step.ThrottleWait = retry.NewThrottle(1, 0), time.Minute
	_, err := j.Run(t.Context(), []string{"a"})
	require.NoError(t, err)
	assert.Equal(t, "(((aaa)", story.String())
	assert.Equal(t, "[1m0s 2m0s 1s 1s 2s 1s]", fmt.Sprint(clock.Waits()), "each loop's second retry was a probe")
}
