package retryhttp_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func ExampleNewClient() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()

	client := retryhttp.NewClient(retry.Policy{MaxAttempts: 3, Backoff: retry.Fixed(time.Millisecond)})

	for _, method := range []string{http.MethodPut, http.MethodPost} {
		req, err := http.NewRequest(method, server.URL, strings.NewReader("order"))
		if err != nil {
			log.Fatal(err)
		}
		resp, err := client.Do(req)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		fmt.Printf("%s: %s, requests: %d\n", method, resp.Status, requests.Swap(0))
	}
	// Output:
	// PUT: 502 Bad Gateway, requests: 3
	// POST: 502 Bad Gateway, requests: 1
}
