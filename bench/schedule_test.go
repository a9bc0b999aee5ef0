package bench

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A comparison is fair only if each library does what the schedule asks.

func TestEveryLibraryKeepsToTheSchedule(t *testing.T) {
	for _, lib := range libraries {
		for _, base := range []time.Duration{0, time.Second, 10 * time.Second} {
			t.Run(lib.name+"/"+base.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var starts []time.Time
					run := lib.build(t.Context(), schedule{base: base})()
					err := run(t.Context(), func(context.Context) error {
						starts = append(starts, time.Now())
						return errFlaky
					})

					require.ErrorIs(t, err, errFlaky)
					require.Len(t, starts, maxAttempts)
					for i := range maxAttempts - 1 {
						nominal := base << i
						assert.InDelta(t, nominal, starts[i+1].Sub(starts[i]), float64(nominal/2), "wait %d", i+1)
					}
				})
			})
		}
	}
}

func TestEveryLibraryEndsAnAttemptAtTheBudget(t *testing.T) {
	for _, lib := range libraries {
		t.Run(lib.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				run := lib.build(t.Context(), schedule{base: time.Second, budget: time.Minute})()
				err := run(t.Context(), func(ctx context.Context) error {
					<-ctx.Done()
					return ctx.Err()
				})

				require.ErrorIs(t, err, context.DeadlineExceeded)
				assert.Equal(t, time.Minute, time.Since(start))
			})
		})
	}
}
