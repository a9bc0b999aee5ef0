package retryotel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
	"github.com/retry/retry/retrytest"
)

var errFlaky = retry.Transient(errors.New("flaky, with the password SECRET"))

type operation = func(context.Context) error

// fails returns an operation that fails with each of errs in turn, and then succeeds.
func fails(errs ...error) operation {
	return func(context.Context) (err error) {
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}
}

// named returns a policy whose waits of 1 s, 2 s and so on take no time.
func named(name string) retry.Policy {
	return retry.Policy{Name: name, Jitter: retry.NoJitter(), Clock: retrytest.NewClock()}
}

// telemetry is the SDK, with its in-memory readers.
type telemetry struct {
	t       *testing.T
	reader  *sdkmetric.ManualReader
	meters  *sdkmetric.MeterProvider
	spans   *tracetest.SpanRecorder
	tracers *sdktrace.TracerProvider
}

func newTelemetry(t *testing.T) *telemetry {
	tel := &telemetry{t: t, reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	tel.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(tel.reader))
	tel.tracers = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(tel.spans))
	t.Cleanup(func() { assert.Len(t, tel.spans.Ended(), len(tel.spans.Started()), "a span was left open") })
	return tel
}

func (tel *telemetry) instrument(p retry.Policy) retry.Policy {
	return retryotel.Instrument(p, retryotel.WithMeterProvider(tel.meters), retryotel.WithTracerProvider(tel.tracers))
}

// asCaller runs fn in a span named "caller".
func (tel *telemetry) asCaller(fn operation) error {
	ctx, span := tel.tracers.Tracer("test").Start(tel.t.Context(), "caller")
	defer span.End()
	return fn(ctx)
}

func (tel *telemetry) do(p retry.Policy, fn operation) error {
	return tel.asCaller(func(ctx context.Context) error { return p.Do(ctx, fn) })
}

func (tel *telemetry) metric(name string) (found metricdata.Metrics) {
	var all metricdata.ResourceMetrics
	require.NoError(tel.t, tel.reader.Collect(tel.t.Context(), &all))
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name == name {
				found = m
			}
		}
	}
	return found
}

// series maps the values of a data point's attributes, in the order of their keys,
// to its value, or to the sum of a histogram.
type series map[string]float64

func (tel *telemetry) series(name string) series {
	switch data := tel.metric(name).Data.(type) {
	case metricdata.Sum[int64]:
		return seriesOf(data.DataPoints)
	case metricdata.Gauge[int64]:
		return seriesOf(data.DataPoints)
	case metricdata.Gauge[float64]:
		return seriesOf(data.DataPoints)
	case metricdata.Histogram[float64]:
		s := series{}
		for _, p := range data.DataPoints {
			s[values(p.Attributes)] = p.Sum
		}
		return s
	}
	return nil
}

func seriesOf[N int64 | float64](points []metricdata.DataPoint[N]) series {
	s := series{}
	for _, p := range points {
		s[values(p.Attributes)] = float64(p.Value)
	}
	return s
}

func values(set attribute.Set) string {
	var all []string
	for _, kv := range set.ToSlice() {
		all = append(all, fmt.Sprint(kv.Value.AsInterface()))
	}
	return strings.Join(all, " ")
}

// tree returns the path of each span from its root, in the order in which they ended.
func (tel *telemetry) tree() (paths []string) {
	path := map[string]string{}
	for _, s := range tel.spans.Started() {
		path[s.SpanContext().SpanID().String()] = path[s.Parent().SpanID().String()] + "/" + s.Name()
	}
	for _, s := range tel.spans.Ended() {
		paths = append(paths, path[s.SpanContext().SpanID().String()])
	}
	return paths
}
