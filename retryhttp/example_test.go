package retryhttp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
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

func ExampleTransport_resume() {
	server := serveInTurn(cutAfter(8, serveFile("one unbroken body", "ETag", `"v1"`)))
	defer server.Close()
	policy := retry.Policy{Backoff: retry.Fixed(time.Millisecond)}

	client := &http.Client{Transport: &retryhttp.Transport{
		Policy:       policy,
		Resume:       true,
		StallTimeout: 30 * time.Second,
	}}

	fmt.Println(get(client, server.URL))
	// Output: one unbroken body <nil>
}

func ExampleErrChanged() {
	server := serveInTurn(cutAfter(3, serveFile("old report", "ETag", `"v1"`)), serveFile("new report", "ETag", `"v2"`))
	defer server.Close()
	policy := retry.Policy{Backoff: retry.Fixed(time.Millisecond)}
	client := &http.Client{Transport: &retryhttp.Transport{Policy: policy, Resume: true}}

	// The client mends breaks. This loop only starts again if the file was replaced.
	restart := retry.Policy{
		Backoff:  retry.Fixed(time.Millisecond),
		Classify: retry.If(func(err error) bool { return errors.Is(err, retryhttp.ErrChanged) }),
	}
	fmt.Println(retry.DoValue(context.Background(), restart, func(context.Context) (string, error) {
		return get(client, server.URL)
	}))
	// Output: new report <nil>
}

func ExampleTransport_check() {
	server := serveInTurn(replyWith(200, `{"error":"throttled"}`), replyWith(202, ""), replyWith(200, `{"total":42}`))
	defer server.Close()
	policy := retry.Policy{Backoff: retry.Fixed(time.Millisecond), Budget: time.Minute}

	check := func(resp *http.Response) error {
		if resp.StatusCode == http.StatusAccepted {
			return retry.ErrNotReady // poll, for as long as Budget allows
		}
		var reply struct{ Error string }
		if json.NewDecoder(resp.Body).Decode(&reply) == nil && reply.Error == "throttled" {
			// This API does nothing when it says so. NotSent lets a POST be repeated too.
			return retryhttp.NotSent(retry.Mark(errors.New("throttled"), retry.ClassOverloaded))
		}
		return nil
	}
	client := &http.Client{Transport: &retryhttp.Transport{Policy: policy, Check: check}}

	fmt.Println(get(client, server.URL))
	// Output: {"total":42} <nil>
}

// bearer is a Base that adds a token to each attempt.
type bearer struct {
	token func(context.Context) (string, error)
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	token, err := b.token(req.Context())
	if err != nil {
		if req.Body != nil {
			req.Body.Close() // a RoundTripper must, even if it fails
		}
		return nil, retryhttp.NotSent(err)
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	return http.DefaultTransport.RoundTrip(req)
}

func ExampleNotSent() {
	server := serveInTurn(reply(http.StatusCreated))
	defer server.Close()
	logins := 0
	login := func(context.Context) (string, error) {
		if logins++; logins == 1 {
			return "", errors.New("the login service is restarting")
		}
		return "token", nil
	}

	client := &http.Client{Transport: &retryhttp.Transport{
		Base:   bearer{login},
		Policy: retry.Policy{Backoff: retry.Fixed(time.Millisecond)},
	}}
	resp, err := client.Post(server.URL, "text/plain", strings.NewReader("order"))
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 201 Created
}

func ExampleTransport_hedger() {
	server := serveInTurn(stall(func() {}), replyWith(200, "from the second copy"))
	defer server.Close()

	client := &http.Client{Transport: &retryhttp.Transport{
		Hedger: &retryhedge.Hedger{After: 10 * time.Millisecond}, // leave After out, and it is learned
	}}

	fmt.Println(get(client, server.URL))
	// Output: from the second copy <nil>
}

func ExamplePushback() {
	var requests atomic.Int32
	stock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer stock.Close()
	client := retryhttp.NewClient(retry.Policy{Backoff: retry.Fixed(time.Millisecond)})

	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		// The request's context is how Pushback hears that the client gave up.
		req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, stock.URL, nil)
		if err != nil {
			http.Error(w, "bad stock URL", http.StatusInternalServerError)
			return
		}
		resp, err := client.Do(req)
		if err != nil {
			http.Error(w, "stock is unreachable", http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		w.WriteHeader(resp.StatusCode)
	})
	handler := retryhttp.Pushback(mux)

	shop := httptest.NewServer(handler)
	defer shop.Close()
	_, err := get(client, shop.URL)
	fmt.Println(errors.Unwrap(err))
	fmt.Println("requests to stock:", requests.Load()) // 25 without Pushback
	// Output:
	// status 503 Service Unavailable (the server said not to retry)
	// requests to stock: 5
}

func ExampleWithPolicy() {
	server := serveInTurn(reply(http.StatusBadGateway), reply(http.StatusOK))
	defer server.Close()
	client := retryhttp.NewClient(retry.Policy{})

	ctx := retryhttp.WithPolicy(context.Background(), retry.Policy{MaxAttempts: 1})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 502 Bad Gateway
}

func ExampleCheckResponse() {
	err := retryhttp.CheckResponse(&http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {"30"}}})
	wait, _ := retry.RetryAfter(err)
	fmt.Printf("%v: %v, wait %v\n", err, retry.Classify(err), wait)
	// Output: status 429 Too Many Requests: overloaded, wait 30s
}

func get(client *http.Client, url string) (string, error) {
	resp, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckResponse(resp); err != nil {
		return "", err
	}
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// serveInTurn answers each request with the next handler, and repeats the last.
func serveInTurn(handlers ...http.HandlerFunc) *httptest.Server {
	var requests atomic.Int32
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(requests.Add(1)), len(handlers))-1](w, r)
	}))
}
