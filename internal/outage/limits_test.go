package outage_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// The tests here show where an outage does cost work, as the manual says.

// endedFor checks that the outage ended every caller for that reason, or none if it is 0.
func endedFor(t *testing.T, want retry.Reason, failures []error) {
	t.Helper()
	if want == 0 {
		assert.Empty(t, failures)
		return
	}
	assert.Len(t, failures, items)
	for _, err := range failures {
		assert.Equal(t, want, reasonOf(err), err)
	}
}

func TestAThrottledClientUsesUpItsCallersAttemptsSooner(t *testing.T) {
	for burst, want := range map[int]retry.Reason{0: 0, 1: retry.ReasonAttempts} {
		synctest.Test(t, func(t *testing.T) {
			s := (&server{outage: 20 * sec}).start()
			call := client{attempts: 5, base: sec, burst: burst}.connect(t, s, nil) // left alone, it tries for 15 s
			endedFor(t, want, runWorker(t.Context(), retry.Policy{MaxAttempts: 3, Backoff: retry.Fixed(sec)}, call))
		})
	}
}

func pushingBack(t *testing.T, status fault) operation {
	return client{through: "retryhttp"}.connect(t, (&server{outage: 2 * sec, fault: status, pushback: true}).start(), nil)
}

func TestPushbackEndsWhatWillNotWaitFiveMinutes(t *testing.T) {
	for name, tt := range map[string]struct {
		policy     retry.Policy
		loop, next retry.Reason
	}{
		"the defaults":          {retry.Policy{}, retry.ReasonRetryAfter, 0},
		"a short MaxRetryAfter": {retry.Policy{MaxRetryAfter: 4 * minute}, retry.ReasonRetryAfter, retry.ReasonRetryAfter},
		"a short Budget":        {retry.Policy{MaxRetryAfter: time.Hour, Budget: 4 * minute}, retry.ReasonBudget, retry.ReasonBudget},
		"just long enough":      {retry.Policy{MaxRetryAfter: 5 * minute, Budget: 6 * minute}, 0, 0},
		"Unattended":            {retry.Unattended(), 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				endedFor(t, tt.loop, runConsumers(t.Context(), tt.policy, pushingBack(t, http.StatusServiceUnavailable)))
				endedFor(t, tt.next, runWorker(t.Context(), tt.policy, pushingBack(t, http.StatusServiceUnavailable)))
			})
		})
	}
}

func TestPushbackEndsABatch(t *testing.T) {
	for status, parked := range map[fault]int{500: 1, 502: 1, 503: 0, 429: 0} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				report, err := runBatch(t.Context(), retry.Policy{}, pushingBack(t, status), items, false)
				assert.Equal(t, retry.ReasonRetryAfter, reasonOf(err), err)
				assert.Len(t, report.Failed, parked)
				assert.Len(t, report.Pending, items-parked)
			})
		})
	}
}

func TestAnOutageThatOutlastsABatchParksOnlyTheItemsThatWereTried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call := client{attempts: 3, base: 100 * ms, burst: 1}.connect(t, (&server{outage: time.Hour}).start(), nil)
		report, err := runBatch(t.Context(), retry.Policy{}, call, 1000, false)
		require.Error(t, err)
		assert.Equal(t, [2]int{3, 997}, [2]int{len(report.Failed), len(report.Pending)})
	})
}

func TestAnEndlessLoopThatSharesItsClientsThrottleCanEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := retry.NewThrottle(1, 0.1)
		call := retried(retry.Policy{Throttle: shared}, get((&server{outage: minute}).start()))
		loop := retry.Policy{MaxAttempts: retry.Unlimited, ResetAfter: minute, Throttle: shared}
		endedFor(t, retry.ReasonThrottled, runConsumers(t.Context(), loop, call))
	})
}

func TestARequestPathAroundAThrottledClientStopsAndAddsNoLoad(t *testing.T) {
	const burst, calls = 10, 200
	for name, outer := range map[string]retry.Policy{
		"the defaults":                  {},
		"many attempts":                 {MaxAttempts: 50, Backoff: retry.Fixed(ms)},
		"a MaxRetryAfter under 5 min":   {MaxRetryAfter: 5*minute - 1},
		"a Budget of 5 min":             {MaxRetryAfter: time.Hour, Budget: 5 * minute},
		"a classifier that retries all": {Classify: retry.If(func(error) bool { return true })},
		"a Translate that marks":        {Translate: retry.Transient},
		"a Translate that flattens":     {Translate: translations["flatten"]},
	} {
		for _, c := range []client{
			{through: "Do"}, {through: "retryhttp"}, {through: "retrysql"}, {through: "Do", middle: true, middleTranslate: "flatten"},
		} {
			t.Run(name+"/"+c.through, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := (&server{outage: time.Hour}).start()
					c.attempts, c.burst = burst+2, burst // so that the Throttle ends every call
					call := c.connect(t, s, nil)
					for range calls {
						var e *retry.Error
						require.ErrorAs(t, outer.Do(t.Context(), call), &e)
						require.Equal(t, 1, e.Attempts, e)
					}
					assert.EqualValues(t, calls+burst, s.requests.Load())
				})
			})
		}
	}
}
