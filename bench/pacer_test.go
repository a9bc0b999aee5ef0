package bench

import (
	"context"
	"testing"

	"github.com/retry/retry"
)

// BenchmarkPacer times a first-try success with no Pacer, and with one that is off.
func BenchmarkPacer(b *testing.B) {
	ctx := context.Background()
	for _, with := range []struct {
		name   string
		policy retry.Policy
	}{{"nil", retry.Policy{}}, {"off", retry.Policy{Pacer: retry.NewPacer()}}} {
		b.Run("cores=one/pacer="+with.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := with.policy.Do(ctx, func(context.Context) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("cores=all/pacer="+with.name, func(b *testing.B) { succeedInParallel(b, shared(with.policy.Do)) })
	}
}
