package integration_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retryhttp"
)

// startUpstream starts a server that answers with the path.
func startUpstream(t *testing.T, addr string) *http.Server {
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.URL.Path)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func mustGet(t *testing.T, client *http.Client, addr, path string) {
	resp, err := client.Get("http://" + addr + path)
	if assert.NoError(t, err) {
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		assert.NoError(t, err)
		assert.Equal(t, path, string(body))
	}
}

// askedToWait checks in nginx's log that each client stayed away for a second
// after each refusal, and returns how many refusals had the status.
func askedToWait(t *testing.T, nginx *servers.Nginx, status int) (refusals int) {
	nginx.Stop()
	last := map[string]servers.Request{}
	for _, r := range nginx.Requests() {
		if before, again := last[r.URI]; again {
			assert.Equal(t, status, before.Status, r.URI)
			assert.GreaterOrEqual(t, r.At.Sub(before.At), time.Second, r.URI)
			refusals++
		}
		last[r.URI] = r
	}
	return refusals
}

func TestRateLimitOfNginxIsObeyed(t *testing.T) {
	t.Parallel()
	upstream := servers.FreeAddr(t)
	startUpstream(t, upstream)
	nginx := servers.StartNginx(t, "limit_req_zone $server_port zone=all:1m rate=5r/s;", `location / {
		limit_req zone=all burst=4 nodelay;
		limit_req_status 429;
		add_header Retry-After 1 always;
		proxy_pass http://`+upstream+`;
	}`)

	client := retryhttp.NewClient(brisk()) // left to itself, it would be back in milliseconds
	var clients sync.WaitGroup
	for i := range 20 {
		clients.Go(func() { mustGet(t, client, nginx.Addr, fmt.Sprint("/", i)) })
	}
	clients.Wait()

	assert.NotZero(t, askedToWait(t, nginx, http.StatusTooManyRequests))
}

func TestUpstreamOfNginxGoesAwayAndComesBack(t *testing.T) {
	t.Parallel()
	addr := servers.FreeAddr(t)
	upstream := startUpstream(t, addr)
	nginx := servers.StartNginx(t, "", "location / { add_header Retry-After 1 always; proxy_pass http://"+addr+"; }")
	p := brisk()
	p.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
		if failed.Number == 2 {
			startUpstream(t, addr)
		}
	}
	client := retryhttp.NewClient(p)

	mustGet(t, client, nginx.Addr, "/before")
	require.NoError(t, upstream.Close())
	resp, err := client.Post("http://"+nginx.Addr+"/post", "", nil)
	require.NoError(t, err)
	resp.Body.Close()
	assert.Equal(t, http.StatusBadGateway, resp.StatusCode, "a POST is not repeated")
	mustGet(t, client, nginx.Addr, "/during")

	assert.Equal(t, 2, askedToWait(t, nginx, http.StatusBadGateway))
}
