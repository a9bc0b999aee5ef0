package recipes_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/examples/manual/recipes"
)

// export is a job that is done at the fourth poll. Each poll takes as long as given.
func export(t *testing.T, takes time.Duration) (check func(context.Context) error, polls *journal) {
	polls, start := new(journal), time.Now()
	client := serveInMemory(t, func(w http.ResponseWriter, r *http.Request) {
		if n := polls.add(time.Since(start).String()); work(r, takes) && n == 4 {
			_, _ = w.Write([]byte("done"))
		}
	})
	return func(ctx context.Context) error {
		state, err := fetch(ctx, client, http.MethodGet, "http://export.test/", nil)
		if err == nil && state != "done" {
			return retry.ErrNotReady
		}
		return err
	}, polls
}

func TestPollStartsOnEachTick(t *testing.T) {
	const period = 5 * time.Second
	for name, tt := range map[string]struct {
		takes           time.Duration
		obvious, recipe string
	}{
		"polls within the period": {2 * time.Second, "0s 7s 14s 21s", "0s 5s 10s 15s"},
		"polls that overrun it":   {7 * time.Second, "0s 12s 24s 36s", "0s 10s 20s 30s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				check, polls := export(t, tt.takes)
				require.NoError(t, retry.Policy{Backoff: retry.Fixed(period), Jitter: retry.NoJitter()}.Do(t.Context(), check))
				assert.Equal(t, tt.obvious, strings.Join(polls.all(), " "), "with Fixed")

				check, polls = export(t, tt.takes)
				require.NoError(t, recipes.Poll(t.Context(), retry.Policy{Budget: time.Minute, MaxDelay: time.Second}, period, check))
				assert.Equal(t, tt.recipe, strings.Join(polls.all(), " "))
			})
		})
	}
}

func TestPollRefusesAPeriodOfZero(t *testing.T) {
	err := recipes.Poll(t.Context(), retry.Policy{}, 0, func(context.Context) error { return retry.ErrNotReady })
	assert.ErrorIs(t, err, retry.ErrInvalidPolicy)
}
