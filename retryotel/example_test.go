package retryotel_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"slices"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func ExampleInstrument() {
	policy := retryotel.Instrument(retry.Policy{Name: "upload", MaxAttempts: 3})

	err := policy.Do(context.Background(), func(context.Context) error { return nil })
	fmt.Println(err)
	// Output: <nil>
}

func ExampleWithMeterProvider() {
	ctx := context.Background()
	reader := sdkmetric.NewManualReader() // in a service, an exporter's reader
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

	policy := retryotel.Instrument(retry.Policy{Name: "upload"}, retryotel.WithMeterProvider(provider))
	if err := policy.Do(ctx, func(context.Context) error { return nil }); err != nil {
		log.Fatal(err)
	}

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Fatal(err)
	}
	var names []string
	for _, m := range collected.ScopeMetrics[0].Metrics {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	fmt.Println(names)
	// Output: [retry.attempts retry.calls]
}

func ExampleWithTracerProvider() {
	spans := tracetest.NewSpanRecorder() // in a service, an exporter's processor
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	policy := retry.Policy{Name: "upload", MaxAttempts: 2, Backoff: retry.Fixed(time.Millisecond)}
	policy = retryotel.Instrument(policy, retryotel.WithTracerProvider(provider))
	_ = policy.Do(context.Background(), func(context.Context) error { return io.EOF })

	for _, span := range spans.Ended() {
		fmt.Printf("%s: %s\n", span.Name(), span.Status().Description)
	}
	// Output: retry upload: dropped
}
