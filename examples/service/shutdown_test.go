package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/integration/child"
)

func TestMain(m *testing.M) { child.Main(m, main) }

func TestSIGTERMEndsTheWaitsAndThenTheRunningRequests(t *testing.T) {
	for name, tt := range map[string]struct {
		latency, grace string
		again          bool
		want           string
	}{
		"running requests finish": {"4s", "1h", false, `[1-9]\d* worked at once, 0 saved, \d+ lost \(shutdown: \d+\)`},
		"a second signal":         {"1h", "1h", true, `0 worked at once, 0 saved, \d+ lost \(canceled: \d+, shutdown: \d+\)`},
		"the grace period ends":   {"1h", "1s", false, `0 worked at once, 0 saved, \d+ lost \(canceled: \d+, shutdown: \d+\)`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Requests from before the outage are still running, and later ones wait to retry.
			p := child.Start(t, "-v", "-policies", write(t, "prices: {base: 1h}"), "-latency", tt.latency, "-grace", tt.grace)
			p.Await("msg=retrying name=prices", 1)

			p.Terminate()
			p.Await("reason=shutdown", 1)
			if tt.again {
				p.Terminate()
			}

			output := p.Exits(0)
			assert.Regexp(t, `(?m)^prices: \d+ calls, 0 retries: `+tt.want, output)
			assert.NotContains(t, output, "reason=retry_after", "callers may retry on another instance")
		})
	}
}
