package retryotel_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

func TestTheMetricsOfACall(t *testing.T) {
	shutdown := make(chan struct{})
	close(shutdown)
	tests := []struct {
		name     string
		policy   retry.Policy
		errs     []error
		outcome  string
		attempts series
		waited   float64
	}{
		{name: "a first try", outcome: "success", attempts: series{"true op success": 1}},
		{
			name: "a recovery", errs: []error{io.EOF, errors.New("odd"), retry.Mark(errFlaky, retry.ClassOverloaded)}, outcome: "success", waited: 3,
			attempts: series{"true op dropped": 1, "false op unknown": 1, "false op overloaded": 1, "false op success": 1},
		},
		{
			name: "a poll", errs: []error{retry.ErrNotReady, retry.ErrNotReady}, outcome: "success", waited: 2,
			attempts: series{"true op not_ready": 1, "false op not_ready": 1, "false op success": 1},
		},
		{
			name: "episodes", errs: []error{retry.Progress(errFlaky), retry.Progress(errFlaky), retry.Progress(errFlaky)}, outcome: "success", waited: 3,
			attempts: series{"true op transient": 1, "false op transient": 2, "false op success": 1},
		},
		{name: "a permanent failure", errs: []error{retry.Permanent(retry.ErrNotReady)}, outcome: "permanent", attempts: series{"true op permanent": 1}},
		{
			name: "attempts run out", policy: retry.Policy{MaxAttempts: 2}, errs: []error{errFlaky, errFlaky}, outcome: "attempts", waited: 1,
			attempts: series{"true op transient": 1, "false op transient": 1},
		},
		{name: "the budget runs out", policy: retry.Policy{Budget: time.Second}, errs: []error{errFlaky}, outcome: "budget", attempts: series{"true op transient": 1}},
		{name: "a shutdown", policy: retry.Policy{Shutdown: shutdown}, errs: []error{errFlaky}, outcome: "shutdown", attempts: series{"true op transient": 1}},
		{name: "too long a hint", errs: []error{retry.WithRetryAfter(errFlaky, time.Hour)}, outcome: "retry_after", attempts: series{"true op transient": 1}},
		{
			name: "no token", policy: retry.Policy{Throttle: retry.NewThrottle(1, 0)}, errs: []error{errFlaky, errFlaky}, outcome: "throttled", waited: 1,
			attempts: series{"true op transient": 1, "false op transient": 1},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			tel, p := newTelemetry(t), tt.policy
			p.Name, p.Backoff, p.Jitter, p.Clock = "op", retry.Fixed(time.Second), retry.NoJitter(), retrytest.NewClock()

			err := tel.do(tel.instrument(p), fails(tt.errs...))

			assert.Equal(t, tt.outcome == "success", err == nil, err)
			assert.Equal(t, series{"op " + tt.outcome: 1}, tel.series("retry.calls"))
			assert.Equal(t, tt.attempts, tel.series("retry.attempts"))
			assert.Equal(t, tt.waited, tel.series("retry.wait.duration")["op"])
		})
	}
}

func TestCallsThatTheirContextEndsAreCounted(t *testing.T) {
	tel, clock := newTelemetry(t), retrytest.NewClock()
	p := tel.instrument(retry.Policy{Name: "op", Clock: clock})
	ctx, cancel := clock.WithTimeout(t.Context(), time.Millisecond)
	require.Error(t, p.Do(ctx, fails(errFlaky)))
	cancel()
	require.Error(t, p.Do(ctx, fails()))

	assert.Equal(t, series{"op deadline": 1, "op canceled": 1}, tel.series("retry.calls"))
	assert.Equal(t, series{"true op transient": 1}, tel.series("retry.attempts"))
}

func TestTheNamesOfAttributesAndTheRangeOfBuckets(t *testing.T) {
	tel := newTelemetry(t)
	require.NoError(t, tel.do(tel.instrument(named("op")), fails()))
	name := attribute.String("retry.name", "op")

	calls := tel.metric("retry.calls").Data.(metricdata.Sum[int64]).DataPoints[0]
	assert.ElementsMatch(t, []attribute.KeyValue{name, attribute.String("retry.outcome", "success")}, calls.Attributes.ToSlice())
	attempts := tel.metric("retry.attempts").Data.(metricdata.Sum[int64]).DataPoints[0]
	assert.ElementsMatch(t, []attribute.KeyValue{name, attribute.String("retry.result", "success"), attribute.Bool("retry.first", true)}, attempts.Attributes.ToSlice())

	require.NoError(t, tel.do(tel.instrument(named("op")), fails(errFlaky)))
	waits := tel.metric("retry.wait.duration")
	bounds := waits.Data.(metricdata.Histogram[float64]).DataPoints[0].Bounds
	assert.Equal(t, "s", waits.Unit)
	assert.Equal(t, []float64{0.001, 600}, []float64{bounds[0], bounds[len(bounds)-1]})
}

func TestThePolicysOwnHooksStillRun(t *testing.T) {
	var ran []string
	note := func(hook string) func(context.Context, retry.Attempt) {
		return func(context.Context, retry.Attempt) { ran = append(ran, hook) }
	}
	errPark := errors.New("cannot park")
	tel, p := newTelemetry(t), named("op")
	p.MaxAttempts, p.WarnAfter = 2, time.Millisecond
	p.BeforeAttempt, p.AfterAttempt, p.OnWarn, p.OnSuccess = retry.WithAttempt, note("after"), note("warn"), note("success")
	p.OnRetry = func(context.Context, retry.Attempt, time.Duration) { ran = append(ran, "retry") }
	p.OnGiveUp = func(context.Context, *retry.Error) error { return errPark }
	p = tel.instrument(p)

	require.NoError(t, tel.do(p, fails()))
	err := tel.do(p, func(ctx context.Context) error {
		a, _ := retry.AttemptFrom(ctx)
		ran = append(ran, []string{"no attempt", "first", "second"}[a.Number])
		return errFlaky
	})

	assert.Equal(t, []string{"after", "success", "first", "after", "retry", "warn", "second", "after"}, ran)
	var gaveUp *retry.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.Same(t, errPark, gaveUp.GiveUpErr)
}

func TestAnAnswerFromHTTPIsASuccess(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	tel := newTelemetry(t)
	client := &http.Client{Transport: &retryhttp.Transport{Policy: tel.instrument(named("api"))}}

	resp, err := client.Get(server.URL)
	require.NoError(t, err)
	resp.Body.Close()
	assert.Equal(t, series{"api success": 1}, tel.series("retry.calls"))
}

func TestABatchCountsConnectionsAndItems(t *testing.T) {
	tel := newTelemetry(t)
	send := fails(io.EOF, errFlaky) // the first connection drops; on the second, one send fails
	job := retrybatch.Job[int, string]{
		Policy: tel.instrument(named("connect")),
		Step:   tel.instrument(named("send")),
		Open:   func(context.Context) (int, error) { return 0, nil },
		Do:     func(ctx context.Context, _ int, _ string) error { return send(ctx) },
	}
	require.NoError(t, tel.asCaller(func(ctx context.Context) error {
		_, err := job.Run(ctx, []string{"a", "b"})
		return err
	}))

	assert.Equal(t, series{"connect success": 1, "send success": 2}, tel.series("retry.calls"))
	assert.Equal(t, series{
		"true connect dropped": 1, "false connect success": 1,
		"true send dropped": 1, "true send transient": 1, "false send success": 1, "true send success": 1,
	}, tel.series("retry.attempts"))
	assert.Equal(t, []string{"/caller/retry connect/retry send", "/caller/retry connect", "/caller"}, tel.tree())
}
