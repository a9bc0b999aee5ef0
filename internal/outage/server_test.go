package outage_test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

const (
	ms     = time.Millisecond
	sec    = time.Second
	minute = time.Minute
)

// fault is how a server fails while it is down: with an HTTP status, or one of these.
type fault int

const (
	refuses fault = iota
	hangsUp
)

// server is down for the first part of a test. It is an http.RoundTripper and a
// database's driver.Connector, since a real socket would stop virtual time.
type server struct {
	outage   time.Duration
	fault    fault
	pushback bool // a loop of its own gives up before each failure, under retryhttp.Pushback

	began    time.Time
	requests atomic.Int64
}

func (s *server) String() string {
	return fmt.Sprintf("outage=%v fault=%d pushback=%t", s.outage, s.fault, s.pushback)
}

func (s *server) start() *server {
	s.began = time.Now()
	return s
}

// receive takes a request's time, and reports whether the server is down. Every
// third request is slow enough for a hedge, which then overtakes it.
func (s *server) receive(ctx context.Context) (down bool, _ error) {
	latency := 5 * ms
	if s.requests.Add(1)%3 == 0 {
		latency = 80 * ms
	}
	select {
	case <-time.After(latency):
		return time.Since(s.began) < s.outage, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (s *server) networkError() error {
	if s.fault == refuses {
		return &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	return &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	down, err := s.receive(req.Context())
	if err != nil {
		return nil, err
	}
	if down && s.fault <= hangsUp {
		return nil, s.networkError()
	}
	recorder := httptest.NewRecorder()
	if down {
		retryhttp.Pushback(http.HandlerFunc(s.fail)).ServeHTTP(recorder, httptest.NewRequest(req.Method, "/", nil))
	}
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

func (s *server) fail(w http.ResponseWriter, req *http.Request) {
	if s.pushback {
		_ = retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(0)}.Do(req.Context(), func(context.Context) error { return io.EOF })
	}
	if s.fault == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "2")
	}
	w.WriteHeader(int(s.fault))
}

func (s *server) Connect(context.Context) (driver.Conn, error) { return session{server: s}, nil }
func (s *server) Driver() driver.Driver                        { return nil }

// session is a connection to the server as a database, and its transaction.
type session struct {
	driver.Conn
	server *server
}

func (c session) Begin() (driver.Tx, error) { return c, nil }
func (session) Commit() error               { return nil }
func (session) Rollback() error             { return nil }
func (session) Close() error                { return nil }

func (c session) ExecContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Result, error) {
	switch down, err := c.server.receive(ctx); {
	case !down:
		return driver.ResultNoRows, err
	case c.server.fault <= hangsUp:
		return nil, c.server.networkError()
	case c.server.fault == http.StatusTooManyRequests:
		return nil, sqlState("53300") // too_many_connections
	}
	return nil, sqlState("57P03") // cannot_connect_now
}

type sqlState string

func (e sqlState) Error() string    { return "SQLSTATE " + string(e) }
func (e sqlState) SQLState() string { return string(e) }
