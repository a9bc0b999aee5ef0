package recipes_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/examples/manual/recipes"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// index is a bulk API that stores one item of each request, and answers 429 for
// the others. It never takes "bad" or "stuck", and hangs up once it has stored "cut".
func index(t *testing.T) (recipes.BulkAPI[string], *journal) {
	stored := new(journal)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var statuses []int
		room := true
		for item := range strings.FieldsSeq(string(body)) {
			status := http.StatusTooManyRequests
			if item == "bad" {
				status = http.StatusBadRequest
			} else if room && item != "stuck" {
				stored.add(item)
				status, room = http.StatusCreated, false
			}
			if item == "cut" && status == http.StatusCreated {
				panic(http.ErrAbortHandler)
			}
			statuses = append(statuses, status)
		}
		_ = json.NewEncoder(w).Encode(statuses)
	}))
	t.Cleanup(server.Close)

	once := retryhttp.NewClient(retry.Policy{MaxAttempts: 1})
	return func(ctx context.Context, items []string) ([]error, error) {
		body, err := fetch(ctx, once, http.MethodPost, server.URL, strings.NewReader(strings.Join(items, " ")))
		if err != nil {
			return nil, err
		}
		var statuses []int
		require.NoError(t, json.Unmarshal([]byte(body), &statuses))
		results := make([]error, len(statuses))
		for i, status := range statuses {
			if status >= 400 {
				results[i] = &retryhttp.StatusError{StatusCode: status}
			}
		}
		return results, nil
	}, stored
}

// joinFailures is the obvious code.
func joinFailures(ctx context.Context, policy retry.Policy, pending []string, send recipes.BulkAPI[string]) error {
	return policy.Do(ctx, func(ctx context.Context) error {
		results, err := send(ctx, pending)
		if err != nil {
			return err
		}
		var again []string
		for i, err := range results {
			if err != nil {
				again = append(again, pending[i])
			}
		}
		pending = again
		return errors.Join(results...)
	})
}

func TestBulkStoresEachGoodItemOnce(t *testing.T) {
	for name, tt := range map[string]struct {
		items, obvious, stored, rejected, pending, err string
	}{
		"one bad item":             {items: "a bad b c", obvious: "a", stored: "a b c", rejected: "bad"},
		"more items than attempts": {items: "a b c d e f", obvious: "a b c", stored: "a b c d e f"},
		"an item that never fits":  {items: "stuck a b c d", obvious: "a b c", stored: "a b c d", pending: "stuck", err: "attempts exhausted"},
		"a lost response":          {items: "a cut b", obvious: "a cut", stored: "a cut", pending: "cut b", err: "outcome unknown"},
		"no items":                 {},
	} {
		t.Run(name, func(t *testing.T) {
			policy := retry.Policy{MaxAttempts: 3, Clock: retrytest.NewClock()}
			items := strings.Fields(tt.items)

			send, stored := index(t)
			_ = joinFailures(t.Context(), policy, items, send)
			assert.Equal(t, tt.obvious, strings.Join(stored.all(), " "), "with errors.Join alone")

			send, stored = index(t)
			var rejected []string
			pending, err := recipes.Bulk(t.Context(), policy, items, send, func(item string, _ error) { rejected = append(rejected, item) })
			assert.Equal(t, tt.stored, strings.Join(stored.all(), " "))
			assert.Equal(t, tt.rejected, strings.Join(rejected, " "))
			assert.Equal(t, tt.pending, strings.Join(pending, " "))
			if tt.err == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tt.err)
			}
		})
	}
}

func TestBulkDoesNotTakeAMissingResultForASuccess(t *testing.T) {
	short := func(context.Context, []string) ([]error, error) { return []error{nil}, nil }
	pending, err := recipes.Bulk(t.Context(), retry.Policy{}, []string{"a", "b"}, short, nil)
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.Equal(t, []string{"a", "b"}, pending)
}
