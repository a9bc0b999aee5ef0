package retrybatch_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retrytest"
)

func TestNoItemIsLostUnderRandomFaults(t *testing.T) {
	var done, failed, pending int
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 1))
		clock := retrytest.NewClock()
		ctx, cancel := context.WithCancel(t.Context())
		maybe := func(d time.Duration) time.Duration { return time.Duration(r.IntN(2)) * d }
		faultRate := r.Float64()
		fault := func(ctx context.Context) error {
			if r.IntN(60) == 0 {
				cancel()
			}
			if err := clock.Sleep(ctx, time.Duration(r.IntN(12))*time.Second); err != nil && r.IntN(2) == 0 {
				return err
			}
			if r.Float64() > faultRate {
				return nil
			}
			errs := []error{errFlaky, errFlaky, errFlaky, io.EOF, io.EOF, errBusy, errRejected, errLostAck}
			return errs[r.IntN(len(errs))]
		}

		items := r.Perm(r.IntN(20))
		original := slices.Clone(items)
		tries, finished := map[int]int{}, map[int]bool{}
		var parked []int
		var closes []*atomic.Int32
		report, err := retrybatch.Job[*atomic.Int32, int]{
			Policy: retry.Policy{
				Budget: maybe(3 * time.Minute), AttemptTimeout: maybe(time.Minute), ResetAfter: maybe(30 * time.Second),
				ReconnectAtOnce: r.IntN(2) == 0, Clock: clock, Rand: r.Float64,
			},
			Step: retry.Policy{AttemptTimeout: maybe(10 * time.Second), Budget: maybe(20 * time.Second)},
			Open: func(ctx context.Context) (*atomic.Int32, error) {
				if err := fault(ctx); err != nil {
					return nil, err
				}
				closes = append(closes, new(atomic.Int32))
				return closes[len(closes)-1], nil
			},
			Close: func(c *atomic.Int32) error { c.Add(1); return nil },
			Do: func(ctx context.Context, _ *atomic.Int32, item int) error {
				require.False(t, finished[item], "seed %d: a finished item was sent again", seed)
				tries[item]++
				err := fault(ctx)
				finished[item] = err == nil || errors.Is(err, retry.ErrOutcomeUnknown)
				return err
			},
			Park: func(ctx context.Context, item int, why error) error {
				require.NoError(t, ctx.Err(), "seed %d", seed)
				require.Error(t, why, "seed %d", seed)
				parked, finished[item] = append(parked, item), true
				return nil
			},
		}.Run(ctx, items)
		cancel()

		require.Equal(t, original, items, "seed %d", seed)
		require.ElementsMatch(t, items, slices.Concat(report.Done, parked, report.Pending), "seed %d", seed)
		require.Len(t, report.Failed, len(parked), "seed %d", seed)
		require.Equal(t, len(report.Done) == len(items), err == nil, "seed %d: %v", seed, err)
		for i, f := range report.Failed {
			require.Equal(t, []int{parked[i], tries[f.Item]}, []int{f.Item, f.Attempts}, "seed %d", seed)
		}
		for _, item := range items {
			require.NotEqual(t, finished[item], slices.Contains(report.Pending, item), "seed %d", seed)
		}
		for _, c := range closes {
			require.EqualValues(t, 1, c.Load(), "seed %d", seed)
		}
		done, failed, pending = done+len(report.Done), failed+len(parked), pending+len(report.Pending)
	}
	assert.Greater(t, min(done, failed, pending), 500, "the seeds should reach every ending")
}
