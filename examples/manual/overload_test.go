package manual_test

import (
	"context"
	"database/sql"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrysql"
)

func TestOverloadPolicyLosesNoCallToABlip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := retry.Policy{
			Throttle:     retry.NewThrottle(10, 0.1), // one for each service that you call
			ThrottleWait: 30 * time.Second,
		}

		back := time.Now().Add(5 * time.Second)
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() {
				assert.NoError(t, policy.Do(t.Context(), func(context.Context) error {
					if time.Now().Before(back) {
						return io.EOF
					}
					return nil
				}))
			})
		}
		calls.Wait()
	})
}

// transaction is one that always commits or rolls back.
type transaction struct{}

func (transaction) Commit(context.Context) error   { return nil }
func (transaction) Rollback(context.Context) error { return nil }

func TestOverloadFinalResponseEarnsOnceInEveryPackage(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	}))
	defer server.Close()
	get := func(status string) func(retry.Policy) {
		return func(p retry.Policy) {
			client := http.Client{Transport: &retryhttp.Transport{Policy: p}}
			resp, err := client.Get(server.URL + "/" + status)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
		}
	}
	batch := func(itemErr error) func(retry.Policy) {
		return func(p retry.Policy) {
			_, err := retrybatch.Job[int, int]{
				Step: p,
				Open: func(context.Context) (int, error) { return 0, nil },
				Do:   func(context.Context, int, int) error { return itemErr },
			}.Run(t.Context(), []int{1})
			require.Error(t, err)
		}
	}
	for name, tt := range map[string]struct {
		call    func(retry.Policy)
		rewards float64
	}{
		"a 404":                  {get("404"), 1},
		"a 501":                  {get("501"), 1},
		"a 503":                  {get("503"), 0},
		"an item that is parked": {batch(sql.ErrNoRows), 1},
		"a broken connection":    {batch(retry.Permanent(io.EOF)), 0},
		"a job that its Step's Throttle ends": {func(p retry.Policy) {
			_, err := retrybatch.Job[int, int]{
				Policy: p,
				Step:   retry.Policy{Throttle: p.Throttle},
				Open:   func(context.Context) (int, error) { return 0, nil },
				Do:     func(context.Context, int, int) error { return retry.Transient(sql.ErrNoRows) },
			}.Run(t.Context(), []int{1})
			require.Error(t, err)
		}, 0},
		"a transaction": {func(p retry.Policy) {
			begin := func(context.Context) (transaction, error) { return transaction{}, nil }
			require.ErrorIs(t, retrysql.Run(t.Context(), p, begin, func(context.Context, transaction) error { return sql.ErrNoRows }), sql.ErrNoRows)
		}, 1},
	} {
		p := retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(1, 0.25)}
		require.Error(t, p.Do(t.Context(), func(context.Context) error { return io.EOF })) // takes the token
		tt.call(p)
		assert.Equal(t, tt.rewards, p.Throttle.Tokens()/0.25, name)
	}
}
