package sim

import (
	"context"
	"time"

	"github.com/retry/retry"
)

// Timeline is the life of one call, in times since it began.
type Timeline struct {
	Attempts []time.Duration
	Warnings []time.Duration
	GaveUp   *retry.Error
}

// Timelines runs calls under p, whose attempts all fail at once with failure.
func Timelines(seed uint64, p retry.Policy, failure error, calls int) []Timeline {
	w := NewWorld(seed)
	timelines := make([]Timeline, calls)
	for i := range timelines {
		t, p := &timelines[i], w.Adopt(p)
		p.OnWarn = func(context.Context, retry.Attempt) { t.Warnings = append(t.Warnings, w.Elapsed()) }
		w.Go(0, func() {
			t.GaveUp = gaveUp(p.Do(context.Background(), func(context.Context) error {
				t.Attempts = append(t.Attempts, w.Elapsed())
				return failure
			}))
		})
	}
	w.Run()
	return timelines
}

// Window is when an attempt can start, in times since its call began.
type Window struct{ Earliest, Nominal, Latest time.Duration }

// Windows adds up jitter's bounds in p.Schedule, for every attempt that
// MaxAttempts allows. It disregards the budget, so as to show what that cuts.
func Windows(p retry.Policy, failure error) []Window {
	// Schedule assumes a failure of no particular class.
	backoff, last := p.Backoff, retry.Attempt{Err: failure, Class: p.ClassOf(failure)}
	p.Backoff = retry.BackoffFunc(func(n int, _ retry.Attempt) time.Duration { return backoff.Delay(n, last) })
	p.Budget = 0

	var windows []Window
	var sum Window
	for _, row := range p.Schedule().Rows {
		sum = Window{sum.Earliest + row.MinWait, row.At, sum.Latest + row.MaxWait}
		windows = append(windows, sum)
	}
	return windows
}
