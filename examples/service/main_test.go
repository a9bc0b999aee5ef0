package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

var silent = slog.New(slog.DiscardHandler)

func write(t *testing.T, yaml string) string {
	path := filepath.Join(t.TempDir(), "policies.yaml")
	require.NoError(t, os.WriteFile(path, []byte(yaml), 0o600))
	return path
}

func TestTheDemoAccountsForEveryRequest(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), "policies.yaml", 300*time.Millisecond, silent, &out))

	assert.Regexp(t, `(?m)^prices: \d+ calls`, out.String())
	var calls, retries, atOnce, saved, lost int
	line := regexp.MustCompile(`(?m)^client: .*`).FindString(out.String())
	_, err := fmt.Sscanf(line, "client: %d calls, %d retries: %d worked at once, %d saved, %d lost", &calls, &retries, &atOnce, &saved, &lost)
	require.NoError(t, err, out.String())
	assert.Equal(t, 50, calls)
	assert.Positive(t, atOnce+saved)
}

func TestWhatBecomesOfARequest(t *testing.T) {
	tests := []struct {
		name, item     string
		broken, mends  bool
		status         int
		body           string
		prices, client string
		logged         string
	}{
		{
			name: "an unknown item", item: "gin", status: http.StatusNotFound, body: "no such item\n",
			prices: "1 calls, 0 retries: 1 worked at once, 0 saved, 0 lost",
			client: "1 calls, 0 retries: 1 worked at once, 0 saved, 0 lost",
		},
		{
			name: "a blip", item: "tea", broken: true, mends: true, status: http.StatusOK, body: "350\n",
			prices: "1 calls, 1 retries: 0 worked at once, 1 saved, 0 lost",
			client: "1 calls, 0 retries: 1 worked at once, 0 saved, 0 lost",
			logged: "msg=recovered name=prices",
		},
		{
			name: "an outage, which the client does not retry", item: "tea", broken: true, status: http.StatusServiceUnavailable, body: "prices are unavailable\n",
			prices: "1 calls, 2 retries: 0 worked at once, 0 saved, 1 lost (attempts: 1)",
			client: "1 calls, 0 retries: 0 worked at once, 0 saved, 1 lost (retry_after: 1)",
			logged: "the back end is broken",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var logs strings.Builder
			var d *demo
			metrics := startMetrics()
			p, err := loadPolicies(write(t, "prices: {max_attempts: 3, base: 1ms}"), slog.New(slog.NewTextHandler(&logs, nil)))
			require.NoError(t, err)
			p.prices.OnRetry = func(context.Context, retry.Attempt, time.Duration) { d.back.broken.Store(!tt.mends) }
			d, err = startDemo(p, silent)
			require.NoError(t, err)
			defer d.stop()
			d.back.broken.Store(tt.broken)

			status, body, err := d.get(t.Context(), tt.item)

			require.NoError(t, err)
			assert.Equal(t, tt.status, status)
			assert.Equal(t, tt.body, body)
			assert.Contains(t, logs.String(), tt.logged)
			for policy, want := range map[string]string{"prices": tt.prices, "client": tt.client} {
				got, err := readTotals(t.Context(), metrics, policy)
				require.NoError(t, err)
				assert.Equal(t, want, got.String(), policy)
			}
		})
	}
}

func TestAMistakeInTheFileStopsTheProgram(t *testing.T) {
	for yaml, want := range map[string]string{
		"prices: {max_attempt: 3}":              "line 1: field max_attempt not found",
		"price: {max_attempts: 3}":              "line 1: field price not found",
		"prices: {}\n---\nclient: {bass: 1s}":   "line 3: field bass not found",
		"prices: {base: 1s, base: 2s}":          `"base" already defined`,
		"prices: [":                             "line 1",
		"client: {base: 1000}":                  `client: retry: invalid policy: base is "1000"; want a duration with a unit`,
		"prices: {throttle_wait: 1s}":           "throttle_wait",
		"prices: {max_attempts: 0}\nclient: {}": "max_attempts is 0",
	} {
		t.Run(want, func(t *testing.T) {
			path := write(t, yaml)
			err := run(t.Context(), path, time.Second, silent, io.Discard)
			assert.ErrorContains(t, err, path)
			assert.ErrorContains(t, err, want)
		})
	}
	assert.ErrorIs(t, run(t.Context(), "missing.yaml", time.Second, silent, io.Discard), os.ErrNotExist)
}
