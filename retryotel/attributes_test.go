package retryotel_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func succeed(context.Context) error { return nil }

func TestTheNameIsReadAtEachCall(t *testing.T) {
	tel := newTelemetry(t)
	p := tel.instrument(named("base"))
	for _, p.Name = range []string{"a", "b", "a", "", "base"} {
		require.NoError(t, tel.do(p, succeed))
	}
	assert.Equal(t, series{"a success": 2, "b success": 1, " success": 1, "base success": 1}, tel.series("retry.calls"))
	assert.Equal(t, series{"true a success": 2, "true b success": 1, "true  success": 1, "true base success": 1}, tel.series("retry.attempts"))
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestNamesWithoutEndDoNotGrowMemoryWithoutEnd(t *testing.T) {
	provider := retryotel.WithMeterProvider(noop.NewMeterProvider())
	p := retryotel.Instrument(retry.Policy{Throttle: retry.NewThrottle(1, 0)}, provider)
	use := func(from, to int) {
		for i := from; i < to; i++ {
			p.Name = "tenant " + strconv.Itoa(i)
			require.NoError(t, retryotel.Instrument(p, provider).Do(t.Context(), succeed))
		}
	}
	use(0, 10_000)
	before := liveBytes()
	use(10_000, 50_000)
	assert.Less(t, liveBytes()-before, int64(512<<10))
	runtime.KeepAlive(p)
}

func TestAFirstTryAllocatesNothing(t *testing.T) {
	p := retryotel.Instrument(retry.Policy{Name: "op"}, retryotel.WithMeterProvider(noop.NewMeterProvider()))
	for _, p.Name = range []string{"op", "renamed"} {
		assert.Zero(t, testing.AllocsPerRun(100, func() { _ = p.Do(t.Context(), succeed) }), p.Name)
	}
}

// BenchmarkFirstTry sets a whole instrumented call, the loop included, beside its two
// additions alone. "renamed" is a policy whose Name was set later, as by retrygrpc.
func BenchmarkFirstTry(b *testing.B) {
	ctx := context.Background()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))

	b.Run("additions", func(b *testing.B) {
		calls, err := provider.Meter("bench").Int64Counter("calls")
		require.NoError(b, err)
		attempts, err := provider.Meter("bench").Int64Counter("attempts")
		require.NoError(b, err)
		name := attribute.String("retry.name", "op")
		call := []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(name, attribute.String("retry.outcome", "success")))}
		attempt := []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(name, attribute.String("retry.result", "success"), attribute.Bool("retry.first", true)))}
		b.ReportAllocs()
		for b.Loop() {
			attempts.Add(ctx, 1, attempt...)
			calls.Add(ctx, 1, call...)
		}
	})
	p := retryotel.Instrument(retry.Policy{Name: "instrumented"}, retryotel.WithMeterProvider(provider))
	for _, p.Name = range []string{"instrumented", "renamed"} {
		b.Run(p.Name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := p.Do(ctx, succeed); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
