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

	"google.golang.org/grpc"

	"github.com/retry/retry/examples/service/pricespb"
	"github.com/retry/retry/retryhttp"
)

const (
	requestsPerSecond = 100
	interval          = time.Second / requestsPerSecond
)

// network joins the client and the servers. A test has one in memory, to run in virtual time.
type network struct {
	listen func() (net.Listener, error)
	dial   func(ctx context.Context, addr string) (net.Conn, error)
}

var loopback = network{
	listen: func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") },
	dial: func(ctx context.Context, addr string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	},
}

// demo is both servers, and a client of the front end.
type demo struct {
	back     backEnd
	front    *httptest.Server
	client   *http.Client
	requests sync.WaitGroup
	stop     func()
}

func startDemo(n network, p policies, logger *slog.Logger) (*demo, error) {
	backListener, err := n.listen()
	if err != nil {
		return nil, err
	}
	frontListener, err := n.listen()
	if err != nil {
		backListener.Close()
		return nil, err
	}
	conn, err := dialBackEnd(backListener.Addr().String(), p.prices, grpc.WithContextDialer(n.dial))
	if err != nil {
		backListener.Close()
		frontListener.Close()
		return nil, err
	}

	base := &http.Transport{DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) { return n.dial(ctx, addr) }}
	d := &demo{
		back:   backEnd{latency: *latency},
		client: &http.Client{Transport: &retryhttp.Transport{Policy: p.client, Base: base}},
	}
	back := d.back.server()
	go back.Serve(backListener) //nolint:errcheck // a failure would show in every call
	d.front = &httptest.Server{Listener: frontListener, Config: &http.Server{Handler: frontEnd(pricespb.NewPricesClient(conn), logger)}}
	d.front.Start()
	d.stop = func() {
		base.CloseIdleConnections()
		d.front.Close()
		_ = conn.Close()
		back.Stop()
	}
	return d, nil
}

// load starts requests under running, at a steady rate, and does not wait for them.
// It reports whether it kept that up for so long, before stopping ended.
func (d *demo) load(stopping, running context.Context, length time.Duration) bool {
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
