package recipes_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/examples/manual/recipes"
	"github.com/retry/retry/retryhedge"
)

type replicaQuery = func(ctx context.Context, replica string) (string, error)

// byAttemptNumber is the obvious code.
func byAttemptNumber(ctx context.Context, policy retry.Policy, hedger *retryhedge.Hedger, replicas []string, query replicaQuery) (string, error) {
	policy.BeforeAttempt = retry.WithAttempt
	return retry.DoValue(ctx, policy, func(ctx context.Context) (string, error) {
		return retryhedge.Do(ctx, hedger, func(ctx context.Context) (string, error) {
			attempt, _ := retry.AttemptFrom(ctx)
			return query(ctx, replicas[(attempt.Number-1)%len(replicas)])
		})
	})
}

func TestFailoverReachesTheHealthyReplica(t *testing.T) {
	type replica struct {
		takes      time.Duration
		downFor    time.Duration
		retryAfter int
	}
	const never = time.Hour
	for name, tt := range map[string]struct {
		a, b            replica
		obvious, recipe []string // the requests, each with its replica and time
	}{
		"a hedge": {
			a:       replica{takes: time.Minute},
			obvious: []string{"a 0s", "a 100ms"},
			recipe:  []string{"a 0s", "b 100ms"},
		},
		"Retry-After from one": {
			a:       replica{downFor: never, retryAfter: 30},
			obvious: []string{"a 0s", "b 30s"},
			recipe:  []string{"a 0s", "b 1s"},
		},
		"Retry-After from one, above MaxRetryAfter": {
			a:       replica{downFor: never, retryAfter: 3600},
			obvious: []string{"a 0s"},
			recipe:  []string{"a 0s", "b 1s"},
		},
		"Retry-After from one, and a blip at the other": {
			a:       replica{downFor: never, retryAfter: 30},
			b:       replica{downFor: 2 * time.Second},
			obvious: []string{"a 0s", "b 30s"},
			recipe:  []string{"a 0s", "b 1s", "b 2s"},
		},
		"Retry-After from both": {
			a:       replica{downFor: 10 * time.Second, retryAfter: 10},
			b:       replica{downFor: never, retryAfter: 30},
			obvious: []string{"a 0s", "b 10s", "a 40s"},
			recipe:  []string{"a 0s", "b 1s", "a 10s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				requests := func(call func(context.Context, retry.Policy, *retryhedge.Hedger, []string, replicaQuery) (string, error)) ([]string, error) {
					var seen journal
					start := time.Now()
					client := serveInMemory(t, func(w http.ResponseWriter, r *http.Request) {
						seen.add(fmt.Sprint(r.URL.Path[1:], " ", time.Since(start)))
						replica := map[string]replica{"/a": tt.a, "/b": tt.b}[r.URL.Path]
						if work(r, replica.takes) && time.Since(start) < replica.downFor {
							refuse(w, http.StatusServiceUnavailable, replica.retryAfter)
						}
					})
					policy := retry.Policy{Backoff: retry.Fixed(time.Second), Jitter: retry.NoJitter(), Rand: func() float64 { return 0 }}
					_, err := call(t.Context(), policy, &retryhedge.Hedger{After: 100 * time.Millisecond}, []string{"a", "b"},
						func(ctx context.Context, replica string) (string, error) {
							return fetch(ctx, client, http.MethodGet, "http://replicas.test/"+replica, nil)
						})
					return seen.all(), err
				}

				got, _ := requests(byAttemptNumber)
				assert.Equal(t, tt.obvious, got, "by the attempt's number")

				got, err := requests(recipes.Failover)
				require.NoError(t, err)
				assert.Equal(t, tt.recipe, got)
			})
		})
	}
}

func TestFailoverNeedsAReplicaButNoHedger(t *testing.T) {
	echo := func(_ context.Context, replica string) (string, error) { return replica, nil }

	got, err := recipes.Failover(t.Context(), retry.Policy{}, nil, []string{"a", "b"}, echo)
	require.NoError(t, err)
	assert.Equal(t, "a", got)

	_, err = recipes.Failover(t.Context(), retry.Policy{}, nil, nil, echo)
	assert.ErrorIs(t, err, retry.ErrInvalidPolicy)
}
