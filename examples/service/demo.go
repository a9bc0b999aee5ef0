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
	url      string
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

	d := &demo{client: retryhttp.NewClient(p.client)}
	back := d.back.server()
	go back.Serve(listener) //nolint:errcheck // a failure would show in every call
	front := httptest.NewServer(frontEnd(pricespb.NewPricesClient(conn), logger))
	d.url = front.URL
	d.stop = func() {
		front.Close()
		_ = conn.Close()
		back.Stop()
	}
	return d, nil
}

// load starts requests at a steady rate for so long, and does not wait for them.
func (d *demo) load(ctx context.Context, length time.Duration) {
	const interval = time.Second / requestsPerSecond
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for range length / interval {
		d.requests.Go(func() { _, _, _ = d.get(ctx, "tea") }) // the metrics count the results
		<-ticker.C
	}
}

func (d *demo) get(ctx context.Context, item string) (status int, body string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second) // the demo ends, whatever the policies say
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url+"/prices/"+item, nil)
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
