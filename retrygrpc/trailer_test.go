package retrygrpc_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

func TestServersHintReachesAnEnclosingLoop(t *testing.T) {
	for name, tt := range map[string]struct {
		retryInfo time.Duration
		pushback  []string
		want      time.Duration
		refusal   bool
	}{
		"none":                       {},
		"pushback":                   {pushback: []string{"2500"}, want: 2500 * time.Millisecond},
		"pushback of 0":              {pushback: []string{"0"}},
		"pushback with spaces":       {pushback: []string{" 2500 "}, want: 2500 * time.Millisecond},
		"pushback beyond a Duration": {pushback: []string{"9000000000000000000"}, want: time.Duration(math.MaxInt64).Truncate(time.Millisecond)},
		"RetryInfo":                  {retryInfo: 7 * time.Second, want: 7 * time.Second},
		"longer RetryInfo":           {retryInfo: 7 * time.Second, pushback: []string{"2000"}, want: 7 * time.Second},
		"longer pushback":            {retryInfo: 7 * time.Second, pushback: []string{"9000"}, want: 9 * time.Second},
		"negative":                   {pushback: []string{"-1"}, want: 5 * time.Minute, refusal: true},
		"unreadable":                 {pushback: []string{"soon"}, want: 5 * time.Minute, refusal: true},
		"empty":                      {pushback: []string{""}, want: 5 * time.Minute, refusal: true},
		"repeated":                   {pushback: []string{"1", "1"}, want: 5 * time.Minute, refusal: true},
		"refusal, longer RetryInfo":  {retryInfo: time.Hour, pushback: []string{"-1"}, want: time.Hour, refusal: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, safe, _ method) {
				sent := withRetryInfo(t, codes.ResourceExhausted, tt.retryInfo)
				err := safe(t.Context(), connect(t, serve(t, always(sent, tt.pushback...)), retry.Policy{MaxAttempts: 1}), &order{})

				hint, _ := retry.RetryAfter(err)
				assert.Equal(t, tt.want, hint)
				assert.Equal(t, retry.ClassOverloaded, retry.Classify(err), "a hint never changes the class")
				assertStatus(t, sent, err)
				assert.Equal(t, tt.refusal, strings.Contains(err.Error(), "asks for no retries"), "%v", err)
			})
		})
	}
}

func TestPolicyWaitsAsTheServerAsks(t *testing.T) {
	for name, outcome := range map[string]func(context.Context, int) error{
		"pushback":  atFirst(errUnavailable, "7000"),
		"RetryInfo": atFirst(withRetryInfo(t, codes.Unavailable, 7*time.Second)),
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, safe, _ method) {
				p, clock := instant()
				require.NoError(t, safe(t.Context(), connect(t, serve(t, outcome), p), &order{}))
				assert.Equal(t, []time.Duration{7 * time.Second}, clock.Waits())
			})
		})
	}
}

func TestRefusalStopsARequestPathButNotAPatientJob(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		p, clock := instant()
		server := serve(t, always(errUnavailable, "-1"))
		client := connect(t, server, p)
		gaveUp(t, p.Do(t.Context(), func(ctx context.Context) error { return safe(ctx, client, &order{}) }), retry.ReasonRetryAfter)
		assert.Equal(t, 1, server.Calls())

		p.MaxRetryAfter = 10 * time.Minute
		require.NoError(t, safe(t.Context(), connect(t, serve(t, atFirst(errUnavailable, "-1")), p), &order{}))
		assert.Equal(t, []time.Duration{5 * time.Minute}, clock.Waits())
	})
}

func TestOnlyAPushbackOfZeroOrMoreRepeatsAnUnsafeCall(t *testing.T) {
	aborted := status.Error(codes.Aborted, "conflict")
	for name, tt := range map[string]struct {
		outcome func(context.Context, int) error
		calls   int
		unknown bool
	}{
		"zero":              {always(errUnavailable, "0"), 3, false},
		"positive":          {always(errUnavailable, "10"), 3, false},
		"with Aborted":      {always(aborted, "10"), 3, false},
		"with NotFound":     {always(status.Error(codes.NotFound, "none"), "10"), 1, false},
		"with Canceled":     {always(status.Error(codes.Canceled, "gone"), "10"), 1, true},
		"negative":          {always(errUnavailable, "-1"), 1, true},
		"repeated":          {always(errUnavailable, "0", "0"), 1, true},
		"negative, Aborted": {always(aborted, "-1"), 1, false},
		"RetryInfo":         {always(withRetryInfo(t, codes.Unavailable, time.Second)), 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, _, unsafe method) {
				server, p := serve(t, tt.outcome), threeAttempts()
				p.MaxRetryAfter = time.Hour
				err := unsafe(t.Context(), connect(t, server, p), &order{})
				require.Error(t, err)
				assert.Equal(t, tt.calls, server.Calls())
				assert.Equal(t, tt.unknown, errors.Is(err, retry.ErrOutcomeUnknown))
			})
		})
	}
}

func TestAnswerKeepsItsHintUnlessItIsPermanent(t *testing.T) {
	aborted, notFound := status.Error(codes.Aborted, "conflict"), status.Error(codes.NotFound, "none")

	err := charge(t.Context(), connect(t, serve(t, always(aborted, "-1")), threeAttempts()), &order{})
	hint, _ := retry.RetryAfter(err)
	assert.Equal(t, 5*time.Minute, hint)
	assertStatus(t, aborted, err)

	assert.IsType(t, notFound, get(t.Context(), connect(t, serve(t, always(notFound, "-1")), threeAttempts()), &order{}))
}
