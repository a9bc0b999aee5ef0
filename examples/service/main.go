// Service is an HTTP front end that calls a gRPC back end, with retry policies from
// a YAML file, a Throttle that waits, pushback, slog and OpenTelemetry.
//
//	go run -C examples/service .
//
// It starts both on loopback, sends requests, breaks the back end for 3 s, and prints
// from the metrics what became of them. None is lost, and the broken back end gets
// hardly more than its usual load. Add -outage 8s to outlast the policy and see
// pushback, or -v to see the logs. Or edit policies.yaml and run it again.
//
// On Ctrl-C or SIGTERM it stops retrying, and lets running requests finish. A second
// signal, or the end of -grace, cancels them. To see that, add -latency 900ms.
//
// The parts to copy are policies.yaml, policies.go, frontend.go and shutdown.go. The
// rest is the demo.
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

const defaultOutage = 3 * time.Second

var (
	grace   = flag.Duration("grace", 25*time.Second, "how long running requests get after a signal")
	latency = flag.Duration("latency", 0, "how long the back end takes to answer")
)

func main() {
	path := flag.String("policies", "policies.yaml", "the `file` of retry policies")
	outage := flag.Duration("outage", defaultOutage, "how long the back end is broken")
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
	if *grace < 0 || *latency < 0 {
		return fmt.Errorf("-grace is %v and -latency is %v; want 0 or more", *grace, *latency)
	}
	stopping, running, release := handleSignals(ctx, *grace)
	defer release()
	return runDemo(stopping, running, loopback, path, outage, logger, out)
}

func runDemo(stopping, running context.Context, n network, path string, outage time.Duration, logger *slog.Logger, out io.Writer) error {
	metrics := startMetrics()
	policies, err := loadPolicies(path, logger)
	if err != nil {
		return err
	}
	policies.prices.Shutdown, policies.client.Shutdown = stopping.Done(), stopping.Done()
	d, err := startDemo(n, policies, logger)
	if err != nil {
		return err
	}
	defer d.stop()
	console := log.New(out, "", 0)

	if err := play(stopping, running, d, outage, metrics, console); err != nil {
		return err
	}
	if stopping.Err() != nil {
		console.Printf("Stopping: no more retries. Signal again to cancel the running requests.")
		drain(running, d.front.Config)
	}
	d.requests.Wait()
	d.front.Close() // which waits for the handlers, so that the metrics are complete

	return report(context.WithoutCancel(running), metrics, console)
}

// play sends requests under running, before, during and after the outage. It returns
// when they have finished, or at once when stopping ends.
func play(stopping, running context.Context, d *demo, outage time.Duration, metrics sdkmetric.Reader, out *log.Logger) error {
	out.Printf("A client sends %d requests a second to an HTTP front end at %s, which calls a gRPC back end.", requestsPerSecond, d.front.URL)
	if !d.load(stopping, running, outage/3) {
		return nil
	}

	out.Printf("The back end breaks for %v.", outage)
	d.back.broken.Store(true)
	if !d.load(stopping, running, outage) {
		return nil
	}
	during, err := readTotals(context.WithoutCancel(running), metrics, "prices")
	if err != nil {
		return err
	}

	d.back.broken.Store(false)
	out.Printf("The back end recovers. While broken it got %d attempts for %d requests, and %d retries are waiting for the Throttle.",
		d.back.failed.Load(), int(outage/interval), during.waiting)
	d.load(stopping, running, outage/3)
	d.wait(stopping)
	return nil
}
