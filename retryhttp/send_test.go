package retryhttp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestAttemptsValuesReachBaseAndTheBodyOutlivesThem(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, set := range map[string]func(*retry.Policy){
			"no limit":         func(*retry.Policy) {},
			"Budget":           func(p *retry.Policy) { p.Budget = time.Hour },
			"AttemptTimeout":   func(p *retry.Policy) { p.AttemptTimeout = time.Hour },
			"the system clock": func(p *retry.Policy) { p.Clock, p.Backoff, p.Budget = nil, retry.Fixed(0), time.Hour },
			"a hook that cancels": func(p *retry.Policy) {
				var cancel context.CancelFunc
				p.BeforeAttempt = func(ctx context.Context, a retry.Attempt) context.Context {
					ctx, cancel = context.WithCancel(retry.WithAttempt(ctx, a))
					return ctx
				}
				p.AfterAttempt = func(context.Context, retry.Attempt) { cancel() }
			},
		} {
			numbers, proceed := make(chan string, 3), make(chan struct{})
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
				if numbers <- r.Header.Get("X-Attempt"); len(numbers) < 3 {
					reply(429)(w, r)
				} else {
					late(proceed)(w, r)
				}
			})
			s.transport.Policy.BeforeAttempt = retry.WithAttempt
			set(&s.transport.Policy)
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				attempt, _ := retry.AttemptFrom(req.Context())
				req = req.Clone(req.Context())
				req.Header.Set("X-Attempt", strconv.Itoa(attempt.Number))
				return s.base.RoundTrip(req)
			})

			resp, err := s.client.Post(s.URL, "", nil)
			require.NoError(t, err, name)
			close(proceed)
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, errors.Join(err, resp.Body.Close()), name)
			assert.Equal(t, []string{"1", "2", "3", "late"}, []string{<-numbers, <-numbers, <-numbers, string(body)}, name)
		}
	})
}

// deafConn loses all that is written to it once it is deaf.
type deafConn struct {
	net.Conn
	deaf *atomic.Bool
}

func (c deafConn) Write(p []byte) (int, error) {
	if c.deaf.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// silenceable returns a switch that makes the site's first connection a black hole.
func (s *site) silenceable() *atomic.Bool {
	var deaf, dialed atomic.Bool
	s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil || dialed.Swap(true) {
			return conn, err
		}
		return deafConn{conn, &deaf}, nil
	}
	return &deaf
}

func TestRetriesLeaveASilentConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(200))
		deaf := s.silenceable()
		s.get(t)
		deaf.Store(true)
		s.transport.Policy.AttemptTimeout = time.Hour
		ctx := httptrace.WithClientTrace(t.Context(), onSend(func(conn net.Conn) {
			if _, silent := conn.(*tls.Conn).NetConn().(deafConn); silent {
				s.clock.After(time.Hour)
			}
		}))

		got, err := s.do(s.request(t, http.MethodGet, nil).WithContext(ctx))
		require.NoError(t, err)
		assert.Equal(t, answer{200, "OK"}, got)
		s.assertNothingLeft(t)
	})
}

// onSend calls f with the connection of each request that has been written.
func onSend(f func(net.Conn)) *httptrace.ClientTrace {
	var conn atomic.Pointer[net.Conn]
	return &httptrace.ClientTrace{
		GotConn:      func(info httptrace.GotConnInfo) { conn.Store(&info.Conn) },
		WroteRequest: func(httptrace.WroteRequestInfo) { f(*conn.Load()) },
	}
}

// openStream starts a request whose body stays open, and returns a check that it can still be read.
func openStream(t *testing.T, s *site, proceed chan struct{}) (assertSpared func()) {
	resp, err := s.client.Get(s.URL) //nolint:bodyclose // by the check
	require.NoError(t, err)
	return func() {
		defer resp.Body.Close()
		close(proceed)
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Equal(t, "late", string(body))
	}
}

func late(proceed chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		<-proceed
		_, _ = io.WriteString(w, "late")
	}
}

func TestTimeoutSparesOtherStreams(t *testing.T) {
	var s *site
	proceed := make(chan struct{})
	s = protocol(2).serve(t, late(proceed), stall(func() { s.clock.After(time.Hour) }), reply(200))
	s.transport.Policy.AttemptTimeout = time.Hour
	defer openStream(t, s, proceed)()
	assert.Equal(t, answer{200, "OK"}, s.get(t))
}

func TestMisdirectedPostIsRepeatedOnAnotherConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, busy := range []bool{false, true} {
			var wrong atomic.Pointer[string]
			proceed := make(chan struct{})
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					late(proceed)(w, r)
				} else if wrong.CompareAndSwap(nil, &r.RemoteAddr); *wrong.Load() == r.RemoteAddr {
					replyWith(http.StatusMisdirectedRequest, "")(w, r)
				} else {
					echo(w, r)
				}
			})
			retries, assertSpared := s.retries(), func() {}
			if busy {
				assertSpared = openStream(t, s, proceed)
			}
			got, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
			assertSpared()
			require.NoError(t, err)
			assert.Equal(t, answer{200, "order"}, got)
			if p == 1 {
				assert.Len(t, *retries, 1)
			}
		}
	})
}

func TestUpgradeKeepsItsHeaderAfterATimeout(t *testing.T) {
	s := protocol(1).serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Connection")) })
	timedOut := false
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		if !timedOut {
			timedOut = true
			return nil, context.DeadlineExceeded
		}
		return s.base.RoundTrip(req)
	})
	req := s.request(t, http.MethodGet, nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	got, err := s.do(req)
	require.NoError(t, err)
	assert.Equal(t, "Upgrade", got.body)
}
