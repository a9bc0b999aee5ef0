package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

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
