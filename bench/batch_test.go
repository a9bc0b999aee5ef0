package bench

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
)

// fault spreads every kind of failure through the batch. Of each hundred items,
// one is rejected, one drops the connection, one drops it twice and so goes to the
// back of the queue, and ten fail once on a live connection.
func fault(item, attempt int) error {
	switch {
	case item%100 == 1:
		return retry.Permanent(errRejected)
	case item%100 == 32 && attempt == 1, item%100 == 63 && attempt <= 2:
		return io.ErrUnexpectedEOF
	case item%10 == 5 && attempt == 1:
		return errFlaky
	}
	return nil
}

func BenchmarkBatch(b *testing.B) {
	for _, size := range []int{20_000, 200_000} {
		b.Run(fmt.Sprintf("items=%d/lib=retry", size), func(b *testing.B) {
			items, attempts := make([]int, size), make([]int, size)
			for i := range items {
				items[i] = i
			}
			var connections, parked int
			job := retrybatch.Job[int, int]{
				Policy: retry.Policy{Backoff: retry.Fixed(0)},
				Step:   retry.Policy{Backoff: retry.Fixed(0)},
				Open:   func(context.Context) (int, error) { connections++; return connections, nil },
				Close:  func(int) error { return nil },
				Do:     func(_ context.Context, _, item int) error { attempts[item]++; return fault(item, attempts[item]) },
				Park:   func(context.Context, int, error) error { parked++; return nil },
			}

			before := allocatedBytes()
			for b.Loop() {
				clear(attempts)
				connections, parked = 0, 0
				report, err := job.Run(context.Background(), items)

				hundreds := size / 100
				require.ErrorIs(b, err, errRejected)
				require.Equal(b, 99*hundreds, len(report.Done))
				require.Equal(b, hundreds, parked)
				require.Equal(b, 3*hundreds+1, connections)
			}
			sent := float64(b.N * size)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.Elapsed())/sent, "ns/item")
			b.ReportMetric(float64(allocatedBytes()-before)/sent, "B/item")
		})
	}
}

func allocatedBytes() uint64 {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.TotalAlloc
}
