package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// causes explains the values of retry.outcome for which the demo can lose a call.
var causes = map[string]string{
	"throttled":   "the Throttle had no token in time. To ride out a longer outage, raise throttle_wait and budget.",
	"attempts":    "max_attempts ran out before the back end recovered.",
	"budget":      "the budget ran out.",
	"deadline":    "the caller's deadline left no time.",
	"retry_after": "the front end had given up, and its pushback said not to retry, so the client added no load.",
	"shutdown":    "the signal came before the retry.",
	"canceled":    "the request was cancelled while it ran.",
}

// report prints what became of the calls under each policy, and why any were lost.
func report(ctx context.Context, metrics sdkmetric.Reader, out *log.Logger) error {
	var t totals
	for _, policy := range []struct{ name, title string }{
		{"prices", "From the front end to the back end"},
		{"client", "From the client to the front end"},
	} {
		var err error
		if t, err = readTotals(ctx, metrics, policy.name); err != nil {
			return err
		}
		out.Printf("\n%s\n%s: %v", policy.title, policy.name, t)
		for _, reason := range slices.Sorted(maps.Keys(t.lost)) {
			if cause, ok := causes[reason]; ok {
				out.Printf("  %s: %s", reason, cause)
			}
		}
	}
	if len(t.lost) == 0 { // the client's
		out.Printf("\nEvery request got its answer. To see an outage outlast the policy, raise -outage above throttle_wait.")
	}
	return nil
}

// totals is what a dashboard would work out from one policy's metrics.
type totals struct {
	calls, successes, firstTries, retries, waiting int64
	lost                                           map[string]int64 // by reason
}

func readTotals(ctx context.Context, reader sdkmetric.Reader, policy string) (totals, error) {
	var collected metricdata.ResourceMetrics
	err := reader.Collect(ctx, &collected)

	t := totals{lost: map[string]int64{}}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			sum, _ := m.Data.(metricdata.Sum[int64])
			gauge, _ := m.Data.(metricdata.Gauge[int64])
			for _, point := range slices.Concat(sum.DataPoints, gauge.DataPoints) {
				if label(point, "retry.name") == policy {
					t.add(m.Name, point)
				}
			}
		}
	}
	return t, err
}

func label(point metricdata.DataPoint[int64], key attribute.Key) string {
	value, _ := point.Attributes.Value(key)
	return fmt.Sprint(value.AsInterface())
}

func (t *totals) add(metric string, point metricdata.DataPoint[int64]) {
	switch metric {
	case "retry.calls":
		t.calls += point.Value
		if outcome := label(point, "retry.outcome"); outcome == "success" {
			t.successes += point.Value
		} else {
			t.lost[outcome] += point.Value
		}
	case "retry.attempts":
		if label(point, "retry.first") == "false" {
			t.retries += point.Value
		} else if label(point, "retry.result") == "success" {
			t.firstTries += point.Value
		}
	case "retry.throttle.waiting":
		t.waiting = point.Value
	}
}

func (t totals) String() string {
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(t.lost)) {
		reasons = append(reasons, fmt.Sprintf("%s: %d", reason, t.lost[reason]))
	}
	why := ""
	if len(reasons) > 0 {
		why = " (" + strings.Join(reasons, ", ") + ")"
	}
	return fmt.Sprintf("%d calls, %d retries: %d worked at once, %d saved, %d lost%s",
		t.calls, t.retries, t.firstTries, t.successes-t.firstTries, t.calls-t.successes, why)
}
