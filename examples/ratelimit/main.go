// Ratelimit runs workers against a rate-limited server of its own, first with
// plain retries and then with a Pacer, and prints what the server accepted and
// refused in each second. The client is never told the limit.
package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

const (
	workers = 100
	limit   = 40 // requests a second
)

func main() {
	api := newAPI(limit)
	server := httptest.NewServer(api)
	defer server.Close()
	compare(os.Stdout, api, server.URL, server.Client().Transport, 10)
}

func compare(out io.Writer, api *api, url string, base http.RoundTripper, seconds int) {
	for _, run := range []struct {
		title  string
		policy retry.Policy
	}{
		{"Plain retries", retry.Policy{}},
		{"With a Pacer", retry.Policy{Pacer: retry.NewPacer()}},
	} {
		client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: run.policy}}
		ctx, stop := context.WithCancel(context.Background())
		var lost atomic.Int64
		var running sync.WaitGroup
		api.reset()
		for range workers {
			running.Go(func() {
				for ctx.Err() == nil {
					if !get(ctx, client, url) && ctx.Err() == nil {
						lost.Add(1)
					}
				}
			})
		}

		_, _ = fmt.Fprintf(out, "%s\nsecond  accepted  refused  calls lost\n", run.title)
		for second := range seconds {
			time.Sleep(time.Second)
			accepted, refused := api.accepted.Swap(0), api.refused.Swap(0)
			_, _ = fmt.Fprintf(out, "%6d  %8d  %7d  %10d\n", second+1, accepted, refused, lost.Swap(0))
		}
		stop()
		running.Wait()
	}
}

// get makes one call, retries included, and reports whether it worked.
func get(ctx context.Context, client *http.Client, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
