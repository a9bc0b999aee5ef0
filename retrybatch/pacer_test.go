package retrybatch_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
)

var errTooOften = retry.Mark(errors.New("too often"), retry.ClassOverloaded)

// pacerOn returns a Pacer that has just turned on, with slots at 50, 98 and 144 ms.
func pacerOn(clock retry.Clock) *retry.Pacer {
	p := retry.Policy{Pacer: retry.NewPacer(), Clock: clock, MaxAttempts: 1}
	for p.Pacer.Rate() == 0 {
		_ = p.Do(context.Background(), func(context.Context) error { return errTooOften })
	}
	return p.Pacer
}

func TestPolicyPacesOpenAndStepPacesTheItems(t *testing.T) {
	for want, pace := range map[time.Duration]func(*job) **retry.Pacer{
		50 * time.Millisecond:  func(j *job) **retry.Pacer { return &j.Policy.Pacer },
		144 * time.Millisecond: func(j *job) **retry.Pacer { return &j.Step.Pacer },
	} {
		j, story, clock := scripted(nil)
		*pace(&j) = pacerOn(clock)
		_, err := j.Run(t.Context(), []string{"a", "b", "c"})
		require.NoError(t, err)
		assert.Equal(t, "(abc)", story.String())
		assert.Equal(t, want, clock.Elapsed().Round(time.Millisecond))
	}
}

func TestRefusalReachesOnlyThePacerOfWhatWasRefused(t *testing.T) {
	throttled := &retry.Error{Reason: retry.ReasonThrottled, Err: errFlaky}
	for name, tt := range map[string]struct {
		script      faults
		open, items bool
	}{
		"Open":                     {faults{"open": {errTooOften}}, true, false},
		"an item":                  {faults{"a": {errTooOften}}, false, true},
		"a client's Throttle only": {faults{"open": {throttled}}, false, false},
	} {
		j, _, _ := scripted(tt.script)
		j.Policy.MaxAttempts, j.Policy.Pacer, j.Step.Pacer = 1, retry.NewPacer(), retry.NewPacer()
		for range 10 {
			report, err := j.Run(t.Context(), []string{"a"})
			require.Error(t, err, name)
			require.Equal(t, "//a", summary(report), name)
		}
		assert.Equal(t, tt.open, j.Policy.Pacer.Rate() > 0, name)
		assert.Equal(t, tt.items, j.Step.Pacer.Rate() > 0, name)
	}
}

func TestWhatOnlyWaitedForAPacerNeitherStartsNorIsParked(t *testing.T) {
	for _, reason := range []retry.Reason{retry.ReasonShutdown, retry.ReasonCanceled} {
		for name, tt := range map[string]struct {
			pacesOpen     bool
			after         time.Duration
			story, report string
		}{
			"Open":    {true, 10 * time.Millisecond, "", "//abc"},
			"an item": {false, 60 * time.Millisecond, "(a", "a//bc"},
		} {
			t.Run(reason.String()+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					j, story, _ := scripted(nil)
					j.Policy.Clock, j.Close = nil, nil // Close would write to the story from another goroutine
					if tt.pacesOpen {
						j.Policy.Pacer = pacerOn(nil)
					} else {
						j.Step.Pacer = pacerOn(nil)
					}
					j.Step.OnGiveUp = func(context.Context, *retry.Error) error { t.Error("gave up on an item"); return nil }
					ending, end := context.WithCancel(t.Context())
					ctx, began := ending, time.Now()
					if reason == retry.ReasonShutdown {
						ctx, j.Policy.Shutdown = t.Context(), ending.Done()
					}
					time.AfterFunc(tt.after, end)

					report, err := j.Run(ctx, []string{"a", "b", "c"})

					var e *retry.Error
					require.ErrorAs(t, err, &e)
					assert.Equal(t, reason, e.Reason)
					assert.Equal(t, tt.after, time.Since(began))
					assert.Equal(t, tt.story, story.String())
					assert.Equal(t, tt.report, summary(report))
				})
			})
		}
	}
}

// pacerPaused returns a Pacer whose next slot is over a second away.
func pacerPaused(clock retry.Clock) *retry.Pacer {
	p := retry.Policy{Pacer: pacerOn(clock), Clock: clock, MaxAttempts: 1}
	for p.Pacer.Rate() > 0.5 {
		_ = p.Do(context.Background(), func(context.Context) error { return errTooOften })
	}
	return p.Pacer
}

func TestConnectionThatDropsDuringTheWaitIsNotTheItemsFault(t *testing.T) {
	for name, tt := range map[string]struct {
		pacer    func(retry.Clock) *retry.Pacer
		err      error
		attempts int // of Policy's
		report   string
	}{
		"a drop":              {pacerPaused, io.EOF, 2, "a//"},
		"Policy still counts": {pacerPaused, io.EOF, 1, "//a"},
		"a short wait":        {pacerOn, io.EOF, 1, "/a1/"},
		"an unknown outcome":  {pacerPaused, errLostAck, 2, "/a1/"},
		"Stop":                {pacerPaused, retry.Stop(io.EOF), 1, "/a1/"},
		"Permanent":           {pacerPaused, retry.Permanent(io.EOF), 2, "/a1/"},
	} {
		j, _, clock := scripted(faults{"a": {tt.err, nil}})
		j.Step.Pacer, j.Policy.MaxAttempts = tt.pacer(clock), tt.attempts
		report, _ := j.Run(t.Context(), []string{"a"})
		assert.Equal(t, tt.report, summary(report), name)
	}
}

// session is a connection to a server that hangs up after 30 s of silence.
type session struct{ lastUsed time.Time }

func sendThrough(p, step retry.Policy, accepts func() bool) retrybatch.Job[*session, int] {
	return retrybatch.Job[*session, int]{
		Policy: p, Step: step,
		Open: func(context.Context) (*session, error) { return &session{time.Now()}, nil },
		Do: func(_ context.Context, s *session, _ int) error {
			if time.Since(s.lastUsed) > 30*time.Second {
				return io.EOF
			}
			accepted := accepts()
			time.Sleep(50 * time.Millisecond)
			if s.lastUsed = time.Now(); !accepted {
				return errTooOften
			}
			return nil
		},
	}
}

func TestBatchesThatQueueForLongerThanAConnectionLastsParkNothing(t *testing.T) {
	done := func(pacer *retry.Pacer) (n int) {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			inSecond := map[int64]int{}
			j := sendThrough(retry.Policy{}, retry.Policy{Pacer: pacer}, func() bool {
				mu.Lock()
				defer mu.Unlock()
				inSecond[time.Now().Unix()]++
				return inSecond[time.Now().Unix()] <= 3
			})
			var jobs sync.WaitGroup
			for range 200 {
				jobs.Go(func() {
					report, _ := j.Run(t.Context(), make([]int, 10))
					assert.Empty(t, report.Failed)
					mu.Lock()
					defer mu.Unlock()
					n += len(report.Done)
				})
			}
			jobs.Wait()
		})
		return n
	}
	assert.Greater(t, done(retry.NewPacer()), 2*done(nil))
}

func TestBatchIsBackAtFullSpeedAfterMinutesOfRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		j := sendThrough(retry.Policy{MaxAttempts: retry.Unlimited, Budget: 20 * time.Minute}, retry.Policy{Pacer: retry.NewPacer()},
			func() bool { return time.Since(began) > 3*time.Minute })
		_, err := j.Run(t.Context(), make([]int, 2000))
		assert.NoError(t, err)
		assert.Less(t, time.Since(began), 6*time.Minute)
	})
}

func TestBatchWaitsOutAnHourlyQuotaButNotAnEmptyAccount(t *testing.T) {
	for quota, want := range map[int]struct{ done, hours int }{1000: {5000, 4}, 0: {0, 1}} {
		j, _, clock := scripted(nil)
		j.Policy.Backoff, j.Step.Pacer = nil, retry.NewPacer()
		used := map[time.Duration]int{}
		j.Do = func(context.Context, int, string) error {
			now := clock.Elapsed()
			if used[now/time.Hour]++; used[now/time.Hour] > quota {
				return retry.WithRetryAfter(errTooOften, time.Hour-now%time.Hour)
			}
			return nil
		}
		report, _ := j.Run(t.Context(), make([]string, 5000))
		assert.Len(t, report.Done, want.done)
		assert.Empty(t, report.Failed)
		assert.EqualValues(t, want.hours, clock.Elapsed()/time.Hour)
	}
}
