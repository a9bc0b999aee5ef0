// Service is an HTTP front end that calls a gRPC back end, with retry policies from
// a YAML file, a Throttle that waits, pushback, slog and OpenTelemetry.
//
//	go run -C examples/service .
//
// It starts both on loopback, sends requests, breaks the back end for 3 s, and prints
// from the metrics what was retried, saved and lost. Edit policies.yaml and run it
// again, or add -v to see the logs.
//
// The parts to copy are policies.yaml, policies.go and frontend.go. The rest is the demo.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

func main() {
	path := flag.String("policies", "policies.yaml", "the `file` of retry policies")
	outage := flag.Duration("outage", 3*time.Second, "how long the back end is broken")
	verbose := flag.Bool("v", false, "log each retry and each give-up")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; name a file with -policies", flag.Arg(0))
	}

	logger := slog.New(slog.DiscardHandler)
	if *verbose {
		logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
	if err := run(context.Background(), *path, *outage, logger, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// startMetrics sets the provider that retryotel uses by default. A real service gives
// it an exporter's reader, and sets a TracerProvider too.
func startMetrics() sdkmetric.Reader {
	reader := sdkmetric.NewManualReader()
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	return reader
}

func run(ctx context.Context, path string, outage time.Duration, logger *slog.Logger, out io.Writer) error {
	if outage <= 0 {
		return fmt.Errorf("-outage is %v; want more than 0", outage)
	}
	metrics := startMetrics()
	policies, err := loadPolicies(path, logger)
	if err != nil {
		return err
	}
	d, err := startDemo(policies, logger)
	if err != nil {
		return err
	}
	defer d.stop()
	say := log.New(out, "", 0).Printf

	say("sending %d requests a second to %s", requestsPerSecond, d.url)
	d.load(ctx, outage/3)

	say("the back end breaks for %v", outage)
	d.back.broken.Store(true)
	d.load(ctx, outage)
	during, err := readTotals(ctx, metrics, "prices")
	if err != nil {
		return err
	}

	say("the back end recovers, with %d retries waiting in line\n\n", during.waiting)
	d.back.broken.Store(false)
	d.load(ctx, outage/3)
	d.requests.Wait()

	for _, policy := range []string{"prices", "client"} {
		t, err := readTotals(ctx, metrics, policy)
		if err != nil {
			return err
		}
		say("%s: %v", policy, t)
	}
	say("\nprices is the front end's policy. client is its callers', which pushback keeps from retrying.")
	return nil
}
