package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// troubleshooting returns the page, and the texts in its table of errors, in order.
func troubleshooting(t *testing.T) (page string, texts []string) {
	file, err := os.ReadFile("../../../docs/troubleshooting.md")
	require.NoError(t, err)
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(string(file), -1) {
		texts = append(texts, row[1])
	}
	return string(file), texts
}

// failing runs a policy, on the test clock, over an operation that always fails with err.
func failing(ctx context.Context, policy retry.Policy, err error) error {
	policy.Clock = retrytest.NewClock()
	return policy.Do(ctx, func(context.Context) error { return err })
}

// statusServer answers with the status in the path, and with the query as its headers.
func statusServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		maps.Copy(w.Header(), r.URL.Query())
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// exchange makes a request that ends on a response, and returns its status and what OnGiveUp got.
func exchange(t *testing.T, method, url string, body io.Reader) (status int, gaveUp error) {
	policy := jumping()
	policy.OnGiveUp = func(_ context.Context, e *retry.Error) error {
		gaveUp = e
		return nil
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	resp, err := retryhttp.NewClient(policy).Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, gaveUp
}

func TestTroubleshootingLeadsEachErrorToItsRow(t *testing.T) {
	ctx, url := t.Context(), statusServer(t)
	overHTTP := func(method, path string, body io.Reader) error {
		_, gaveUp := exchange(t, method, url+path, body)
		return gaveUp
	}
	ended, cancel := context.WithCancel(ctx)
	canceled := retry.Do(ended, func(context.Context) error { cancel(); return io.EOF })
	hurried, stop := context.WithTimeout(ctx, time.Hour)
	defer stop()
	throttled := failing(ctx, retry.Policy{Throttle: retry.NewThrottle(1, 0)}, io.EOF)
	shutDown := failing(ctx, retry.Policy{Shutdown: ended.Done()}, io.EOF)
	_, batchShutDown := retrybatch.Job[int, int]{
		Policy: retry.Policy{Shutdown: ended.Done()},
		Open:   func(context.Context) (int, error) { return 0, nil },
		Do:     func(context.Context, int, int) error { return nil },
	}.Run(ctx, []int{1})
	require.ErrorContains(t, batchShutDown, "after 0 attempts")

	causes := map[string][]error{
		"invalid policy":                     {failing(ctx, retry.Policy{Budget: -1}, io.EOF)},
		"after 0 attempts":                   {failing(ended, retry.Policy{}, io.EOF)},
		"outcome unknown":                    {overHTTP(http.MethodPost, "/503", nil)},
		"the body cannot be sent again":      {overHTTP(http.MethodPut, "/503", io.MultiReader(strings.NewReader("order")))},
		"the server said not to retry":       {overHTTP(http.MethodGet, "/503?X-Should-Retry=false", nil)},
		"(retries throttled)":                {throttled, failing(ctx, retry.Policy{}, throttled)},
		"(shutting down)":                    {shutDown, failing(ctx, retry.Policy{}, shutDown), batchShutDown},
		"(permanent error)":                  {failing(ctx, retry.Policy{}, os.ErrNotExist)},
		"(server asked for too long a wait)": {overHTTP(http.MethodGet, "/429?Retry-After=3600", nil)},
		"(budget exhausted)":                 {failing(ctx, retry.Policy{Budget: 100 * time.Millisecond}, io.EOF)},
		"(no time before the deadline)":      {retry.Policy{Backoff: retry.Fixed(3 * time.Hour)}.Do(hurried, func(context.Context) error { return io.EOF })},
		"(canceled)":                         {canceled},
		"(attempts exhausted)":               {overHTTP(http.MethodGet, "/503", nil)},
	}

	_, texts := troubleshooting(t)
	require.ElementsMatch(t, texts, slices.Collect(maps.Keys(causes)))
	for text, errs := range causes {
		for _, err := range errs {
			first := slices.IndexFunc(texts, func(row string) bool { return strings.Contains(fmt.Sprint(err), row) })
			assert.Equal(t, slices.Index(texts, text), first, "%q should lead to %q", err, text)
		}
	}
}

func TestTroubleshootingHasARowForEachReason(t *testing.T) {
	_, texts := troubleshooting(t)
	for reason := retry.ReasonPermanent; !strings.HasPrefix(reason.String(), "Reason("); reason++ {
		err := &retry.Error{Reason: reason, Attempts: 1, Err: io.EOF}
		assert.Contains(t, texts, regexp.MustCompile(`\(.*\)`).FindString(err.Error()))
	}
}

func TestTroubleshootingShowsARealError(t *testing.T) {
	page, _ := troubleshooting(t)
	err := failing(t.Context(), retry.Policy{Name: "upload", Jitter: retry.NoJitter()}, io.EOF)
	assert.Contains(t, page, "\n"+err.Error()+"\n")
}

func TestTroubleshootingIsRightThatAResponseIsNoError(t *testing.T) {
	url := statusServer(t)

	status, gaveUp := exchange(t, http.MethodGet, url+"/503", nil)
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Error(t, gaveUp)

	status, gaveUp = exchange(t, http.MethodGet, url+"/404", nil)
	assert.Equal(t, http.StatusNotFound, status)
	assert.NoError(t, gaveUp)
}

func TestTroubleshootingIsRightThatPercentVHidesAMark(t *testing.T) {
	bad := retry.Permanent(errors.New("bad card"))
	assert.ErrorContains(t, failing(t.Context(), retry.Policy{}, fmt.Errorf("charge: %w", bad)), "after 1 attempt ")
	assert.ErrorContains(t, failing(t.Context(), retry.Policy{}, fmt.Errorf("charge: %v", bad)), "after 5 attempts ")
}
