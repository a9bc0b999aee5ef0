package integration_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retryotel"
	"github.com/retry/retry/retrytest"
)

func TestTheSpansOfOtelhttpNestUnderTheirAttempts(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 3 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	spans := tracetest.NewSpanRecorder()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	client := &http.Client{Transport: &retryhttp.Transport{
		Base:   otelhttp.NewTransport(http.DefaultTransport, otelhttp.WithTracerProvider(tracers)),
		Policy: retryotel.Instrument(retry.Policy{Name: "api", Clock: retrytest.NewClock()}, retryotel.WithTracerProvider(tracers)),
	}}

	ctx, caller := tracers.Tracer("test").Start(t.Context(), "caller")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	resp, err := client.Do(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	caller.End()

	var paths []string
	pathOf := map[trace.SpanID]string{}
	for _, span := range spans.Started() {
		path := pathOf[span.Parent().SpanID()] + "/" + span.Name()
		pathOf[span.SpanContext().SpanID()], paths = path, append(paths, path)
	}
	assert.Equal(t, []string{
		"/caller", "/caller/GET",
		"/caller/retry api", "/caller/retry api/GET",
		"/caller/retry api", "/caller/retry api/GET",
	}, paths)
	assert.Len(t, spans.Ended(), len(paths))
}
