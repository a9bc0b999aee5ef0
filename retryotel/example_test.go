package retryotel_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retryotel"
)

func ExampleInstrument() {
	policy := retryotel.Instrument(retry.Policy{Name: "upload", MaxAttempts: 3})

	err := policy.Do(context.Background(), func(context.Context) error { return nil })
	fmt.Println(err)
	// Output: <nil>
}

// With otelhttp as the Base, each request that is sent has a span, and those of
// retries nest under their attempts.
func ExampleInstrument_http() {
	client := &http.Client{Transport: &retryhttp.Transport{
		Base:   otelhttp.NewTransport(http.DefaultTransport),
		Policy: retryotel.Instrument(retry.Policy{Name: "catalog", Budget: 10 * time.Second}),
	}}

	resp, err := client.Get("https://catalog.example/items")
	if err != nil {
		log.Print(err)
		return
	}
	defer resp.Body.Close()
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
	for _, m := range collected.ScopeMetrics[0].Metrics {
		fmt.Println(m.Name)
	}
	// Unordered output:
	// retry.calls
	// retry.attempts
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
