// Install checks retryotel as a user gets it: it runs an instrumented retry, and
// exits with 1 unless the metrics and the trace show it.
package main

import (
	"context"
	"fmt"
	"io"
	"log"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func main() {
	ctx := context.Background()
	reader, spans := sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
	policy := retryotel.Instrument(retry.Policy{Name: "install", Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(10, 0)},
		retryotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))),
		retryotel.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))

	failures := 2
	err := policy.Do(ctx, func(context.Context) error {
		if failures--; failures >= 0 {
			return io.EOF
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Fatal(err)
	}
	counts := map[string]int64{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			sum, _ := m.Data.(metricdata.Sum[int64])
			for _, point := range sum.DataPoints {
				counts[m.Name] += point.Value
			}
		}
	}

	const want = "1 call, 3 attempts, 2 spans"
	got := fmt.Sprintf("%d call, %d attempts, %d spans", counts["retry.calls"], counts["retry.attempts"], len(spans.Ended()))
	if got != want {
		log.Fatalf("got %s; want %s", got, want)
	}
	fmt.Println(got)
}
