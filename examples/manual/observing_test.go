package manual_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// observingLogger leaves out the time, which would differ from run to run.
func observingLogger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

// observingFlaky is an operation that fails so many times, and then works.
func observingFlaky(failures int) func(context.Context) error {
	return func(context.Context) error {
		if failures--; failures >= 0 {
			return io.EOF
		}
		return nil
	}
}

func Example_observingLogs() {
	logger := observingLogger(os.Stdout)

	policy := retry.Policy{Name: "upload", MaxAttempts: 3, WarnAfter: 2 * time.Second, Logger: logger}

	policy.Clock, policy.Jitter = retrytest.NewClock(), retry.NoJitter()
	for _, failures := range []int{0, 1, 3} {
		_ = policy.Do(context.Background(), observingFlaky(failures))
	}
	// Output:
	// level=INFO msg=retrying name=upload attempt=1 class=dropped wait=1s error=EOF
	// level=INFO msg=recovered name=upload attempts=2 elapsed=1s
	// level=INFO msg=retrying name=upload attempt=1 class=dropped wait=1s error=EOF
	// level=INFO msg=retrying name=upload attempt=2 class=dropped wait=2s error=EOF
	// level=WARN msg="still failing" name=upload attempt=2 class=dropped elapsed=2s error=EOF
	// level=ERROR msg="gave up" name=upload reason=attempts attempts=3 elapsed=3s error=EOF
}

func TestObservingAFinalResponseIsASuccess(t *testing.T) {
	for status, gaveUp := range map[int]bool{http.StatusNotFound: false, http.StatusNotImplemented: true} {
		var log strings.Builder
		client := &http.Client{Transport: &retryhttp.Transport{
			Base: &migratingServer{status: status}, Policy: retry.Policy{Logger: observingLogger(&log)},
		}}
		resp, err := client.Get(migratingURL)
		require.NoError(t, err)
		resp.Body.Close()
		assert.Equal(t, gaveUp, log.Len() > 0, status)
	}
}

func TestObservingQuietGiveUps(t *testing.T) {
	var log strings.Builder
	policy := retry.Policy{Logger: observingLogger(&log)}
	ctx, cancel := context.WithCancel(t.Context())

	require.Error(t, policy.Do(ctx, func(context.Context) error { return retry.Permanent(io.EOF) }))
	assert.Contains(t, log.String(), `level=INFO msg="gave up" reason=permanent attempts=1`)

	require.Error(t, policy.Do(ctx, func(context.Context) error { return retry.ErrOutcomeUnknown }))
	assert.Regexp(t, `level=ERROR msg="gave up" reason=permanent attempts=1 .* outcome_unknown=true`, log.String())

	cancel()
	require.Error(t, policy.Do(ctx, observingFlaky(0)))
	assert.Contains(t, log.String(), `level=INFO msg="gave up" reason=canceled attempts=0`)
}

func TestObservingPollsAreLoggedAtDebug(t *testing.T) {
	var log strings.Builder
	policy := retry.Policy{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})), Clock: retrytest.NewClock()}
	state := retry.ErrNotReady

	require.NoError(t, policy.Do(t.Context(), func(context.Context) (err error) { err, state = state, nil; return err }))
	assert.Regexp(t, `level=DEBUG msg=polling attempt=1 .*\n.*level=DEBUG msg=ready attempts=2 `, log.String())
}
