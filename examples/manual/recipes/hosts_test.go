package recipes_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/examples/manual/recipes"
	"github.com/retry/retry/retryhttp"
)

// subscribers plays dead.test, which always fails, and other hosts, which fail only
// the first request that any of them gets.
func subscribers(t *testing.T) (base http.RoundTripper, dead *journal) {
	dead, others := new(journal), new(journal)
	return serveInMemory(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.EqualFold(r.Host, "dead.test") {
			dead.add(r.Host)
		} else if others.add(r.Host) > 1 {
			return
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}).Transport, dead
}

func deliver(t *testing.T, transport http.RoundTripper, host string) int {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+host, strings.NewReader("{}"))
	require.NoError(t, err)
	req.Header.Set("Idempotency-Key", "event-1")
	resp, err := (&http.Client{Transport: transport}).Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestPerHostKeepsADeadHostFromCostingTheOthersTheirRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		afterADeadHost := func(transport http.RoundTripper) int {
			for range 10 {
				deliver(t, transport, "dead.test")
				deliver(t, transport, "DEAD.test")
			}
			return deliver(t, transport, "flaky.test")
		}

		base, _ := subscribers(t)
		shared := &retryhttp.Transport{Base: base, Policy: retry.Policy{Throttle: retry.NewThrottle(10, 0.1)}}
		assert.Equal(t, http.StatusServiceUnavailable, afterADeadHost(shared), "with one Throttle")

		base, dead := subscribers(t)
		assert.Equal(t, http.StatusOK, afterADeadHost(&recipes.PerHost{Base: base}))
		assert.Len(t, dead.all(), 20+10, "the dead host gets one burst of retries")
	})
}

func TestPerHostForgetsOnlyIdleHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base, dead := subscribers(t)
		transport := &recipes.PerHost{Base: base}
		for i := range 50 {
			deliver(t, transport, fmt.Sprintf("host%d.test", i))
		}
		require.Equal(t, 50, transport.Hosts())

		for range 18 {
			time.Sleep(10 * time.Minute)
			deliver(t, transport, "dead.test")
		}
		assert.Equal(t, 1, transport.Hosts())
		assert.Len(t, dead.all(), 18+10, "the busy host kept its Throttle")
	})
}
