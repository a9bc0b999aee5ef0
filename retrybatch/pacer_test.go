package retrybatch_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

var errTooOften = retry.Mark(errors.New("too often"), retry.ClassOverloaded)

// pacerOn returns a Pacer that has just turned on, with a slot every 20 ms.
func pacerOn(clock retry.Clock) *retry.Pacer {
	p := retry.Policy{Pacer: retry.NewPacer(), Clock: clock, MaxAttempts: 1}
	for p.Pacer.Rate() == 0 {
		_ = p.Do(context.Background(), func(context.Context) error { return errTooOften })
	}
	return p.Pacer
}

func TestPolicyPacesOpenAndStepPacesTheItems(t *testing.T) {
	for want, pace := range map[time.Duration]func(*job) **retry.Pacer{
		20 * time.Millisecond: func(j *job) **retry.Pacer { return &j.Policy.Pacer },
		60 * time.Millisecond: func(j *job) **retry.Pacer { return &j.Step.Pacer },
	} {
		j, story, clock := scripted(nil)
		*pace(&j) = pacerOn(clock)
		_, err := j.Run(t.Context(), []string{"a", "b", "c"})
		require.NoError(t, err)
		assert.Equal(t, "(abc)", story.String())
		assert.Equal(t, want, clock.Elapsed())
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
			"an item": {false, 30 * time.Millisecond, "(a", "a//bc"},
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
