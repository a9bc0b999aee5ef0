package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/retry/retry/examples/service/pricespb"
	"github.com/retry/retry/retryhttp"
)

const requestsPerSecond = 100

// demo is both servers, on loopback, and a client of the front end.
type demo struct {
	back     backEnd
	front    *httptest.Server
	client   *http.Client
	requests sync.WaitGroup
	stop     func()
}

func startDemo(p policies, logger *slog.Logger) (*demo, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	conn, err := dialBackEnd(listener.Addr().String(), p.prices)
	if err != nil {
		listener.Close()
		return nil, err
	}

	d := &demo{back: backEnd{latency: *latency}, client: retryhttp.NewClient(p.client)}
	back := d.back.server()
	go back.Serve(listener) //nolint:errcheck // a failure would show in every call
	d.front = httptest.NewServer(frontEnd(pricespb.NewPricesClient(conn), logger))
	d.stop = func() {
		d.front.Close()
		_ = conn.Close()
		back.Stop()
	}
	return d, nil
}

// load starts requests under running, at a steady rate, and does not wait for them.
// It reports whether it kept that up for so long, before stopping ended.
func (d *demo) load(stopping, running context.Context, length time.Duration) bool {
	const interval = time.Second / requestsPerSecond
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for n := length / interval; n > 0 && stopping.Err() == nil; n-- {
		d.requests.Go(func() { _, _, _ = d.get(running, "tea") }) // the metrics count the results
		<-ticker.C
	}
	return stopping.Err() == nil
}

// wait returns when all requests have finished, or ctx ends.
func (d *demo) wait(ctx context.Context) {
	ctx, finished := context.WithCancel(ctx)
	go func() {
		d.requests.Wait()
		finished()
	}()
	<-ctx.Done()
}

func (d *demo) get(ctx context.Context, item string) (status int, body string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second) // the demo ends, whatever the policies say
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.front.URL+"/prices/"+item, nil)
	if err != nil {
		return 0, "", err
	}
	resp, err := d.client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}
