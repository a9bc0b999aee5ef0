package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"github.com/retry/retry"
)

var silent = slog.New(slog.DiscardHandler)

func write(t *testing.T, yaml string) string {
	path := filepath.Join(t.TempDir(), "policies.yaml")
	require.NoError(t, os.WriteFile(path, []byte(yaml), 0o600))
	return path
}

// inMemory returns a network that works inside a synctest bubble.
func inMemory() network {
	listeners := map[string]*bufconn.Listener{} // complete before the first dial
	return network{
		listen: func() (net.Listener, error) {
			l := addressed{bufconn.Listen(4096), &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: len(listeners) + 1}}
			listeners[l.addr.String()] = l.Listener
			return l, nil
		},
		dial: func(ctx context.Context, addr string) (net.Conn, error) { return listeners[addr].DialContext(ctx) },
	}
}

type addressed struct {
	*bufconn.Listener
	addr net.Addr
}

func (l addressed) Addr() net.Addr { return l.addr }

// output runs the demo with its own policies, in virtual time, so a busy machine changes nothing.
func output(t *testing.T, outage time.Duration) string {
	var out strings.Builder
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, runDemo(t.Context(), t.Context(), inMemory(), "policies.yaml", outage, silent, &out))
	})
	return out.String()
}

func TestTheDemoLosesNoRequestAndSparesTheBackEnd(t *testing.T) {
	out := output(t, defaultOutage)

	assert.Regexp(t, `(?m)^prices: 500 calls, \d+ retries: \d+ worked at once, (299|30\d) saved, 0 lost$`, out)
	assert.Contains(t, out, "client: 500 calls, 0 retries: 500 worked at once, 0 saved, 0 lost\n")
	assert.Contains(t, out, "Every request got its answer.")

	var attempts int
	_, load, _ := strings.Cut(out, "While broken it got ")
	_, err := fmt.Sscanf(load, "%d attempts for 300 requests", &attempts)
	require.NoError(t, err, out)
	assert.InDelta(t, 300+10+3, attempts, 3, "first attempts, the burst, and a probe a second")
}

func TestTheDemoSaysWhyALongerOutageLosesRequests(t *testing.T) {
	out := output(t, 8*time.Second)

	assert.Regexp(t, `lost \(throttled: \d+\)\n  throttled: .* raise throttle_wait`, out)
	assert.Regexp(t, `client: \d+ calls, 0 retries: .* lost \(retry_after: \d+\)\n  retry_after: .* pushback`, out)
	assert.NotContains(t, out, "Every request got its answer.")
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
			d, err = startDemo(loopback, p, silent)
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
		"prices: {max_attempt: 3}":              `unknown key "max_attempt"`,
		"price: {max_attempts: 3}":              "line 1: field price not found",
		"prices: {}\n---\nclient: {bass: 1s}":   `unknown key "bass"`,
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
