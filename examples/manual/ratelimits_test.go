package manual_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

func TestRateLimitsPolicyIsTurnedOnByRefusals(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()

	policy := retry.Policy{Pacer: retry.NewPacer()} // one for each quota
	policy.Clock = retrytest.NewClock()
	client := retryhttp.NewClient(policy)
	assert.Zero(t, policy.Pacer.Rate())
	for calls := 0; calls < 10 && policy.Pacer.Rate() == 0; calls++ {
		resp, err := client.Get(server.URL)
		require.NoError(t, err)
		resp.Body.Close()
	}
	assert.Positive(t, policy.Pacer.Rate())
}
