package retryhttp_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// site is a real TLS server, and a client that retries against it on a test clock.
type site struct {
	*httptest.Server
	requests, opened, closed atomic.Int32

	base      *http.Transport
	transport *retryhttp.Transport
	client    *http.Client
	clock     *retrytest.Clock
}

// protocol is the major version of HTTP.
type protocol int

func onBothProtocols(t *testing.T, test func(*testing.T, protocol)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, 1) })
	t.Run("HTTP2", func(t *testing.T) { test(t, 2) })
}

// serve answers each request with the next handler, and repeats the last.
func (p protocol) serve(t *testing.T, handlers ...http.HandlerFunc) *site {
	s := &site{clock: retrytest.NewClock()}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != int(p) {
			t.Errorf("got %s, want HTTP/%d", r.Proto, p)
		}
		handlers[min(int(s.requests.Add(1)), len(handlers))-1](w, r)
	}))
	s.EnableHTTP2 = p == 2
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.opened.Add(1)
		case http.StateClosed:
			s.closed.Add(1)
		}
	}
	s.StartTLS()
	t.Cleanup(s.Close)

	s.base = s.Client().Transport.(*http.Transport)
	s.transport = &retryhttp.Transport{Base: s.base, Policy: retry.Policy{MaxAttempts: 3, Jitter: retry.NoJitter(), Clock: s.clock}}
	s.client = &http.Client{Transport: s.transport}
	return s
}

func (s *site) request(t *testing.T, method string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, s.URL, body)
	require.NoError(t, err)
	return req
}

// answer is a response that has been read.
type answer struct {
	status int
	body   string
}

func (s *site) do(req *http.Request) (answer, error) {
	resp, err := s.client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, string(body)}, err
}

func (s *site) get(t *testing.T) answer {
	t.Helper()
	got, err := s.do(s.request(t, http.MethodGet, nil))
	require.NoError(t, err)
	return got
}

// insideDo makes the request in an enclosing loop of two attempts.
func (s *site) insideDo(t *testing.T, request func() *http.Request) error {
	return retry.Policy{MaxAttempts: 2, Clock: s.clock}.Do(t.Context(), func(context.Context) error {
		resp, err := s.client.Do(request())
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if err := retryhttp.CheckResponse(resp); err != nil {
			return err
		}
		_, err = io.ReadAll(resp.Body)
		return err
	})
}

// reply reads the request, and answers with the status, its name as the body, and pairs of headers.
func reply(status int, headers ...string) http.HandlerFunc {
	return replyWith(status, http.StatusText(status), headers...)
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func hangUp(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

// stall reads the request, runs then, and never answers.
func stall(then func()) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		then()
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}
}

// divert sends the first n dials to another address.
func (s *site) divert(n int32, addr string) {
	var dials atomic.Int32
	s.base.DialContext = func(ctx context.Context, network, target string) (net.Conn, error) {
		if dials.Add(1) <= n {
			target = addr
		}
		return new(net.Dialer).DialContext(ctx, network, target)
	}
}

// refusing returns an address at which nobody listens: the client's end of a
// connection, whose port no other test can take meanwhile.
func refusing(t *testing.T) string {
	conn, err := net.Dial("tcp", listen(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) }))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// listen runs handle for each connection, and then closes it.
func listen(t *testing.T, handle func(net.Conn)) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() { defer conn.Close(); handle(conn) }()
		}
	}()
	return l.Addr().String()
}

// oneShot is a body that net/http cannot rewind, and that fails once closed.
type oneShot struct {
	text   io.Reader
	closes atomic.Int32
}

func newOneShot(text string) *oneShot { return &oneShot{text: strings.NewReader(text)} }

func (b *oneShot) Close() error { b.closes.Add(1); return nil }

func (b *oneShot) Read(p []byte) (int, error) {
	if b.closes.Load() > 0 {
		return 0, io.ErrClosedPipe
	}
	return b.text.Read(p)
}

type stub func(*http.Request) (*http.Response, error)

func (f stub) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// retries records the failures that the site's policy retries.
func (s *site) retries() *[]retry.Attempt {
	var failures []retry.Attempt
	s.transport.Policy.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
		failures = append(failures, failed)
	}
	return &failures
}

// giveUps records the errors that the site's policy gives up with.
func (s *site) giveUps() *[]*retry.Error {
	var errs []*retry.Error
	s.transport.Policy.OnGiveUp = func(_ context.Context, e *retry.Error) error {
		errs = append(errs, e)
		return nil
	}
	return &errs
}

// assertNothingLeft checks that every connection is idle or closed, and that no
// goroutine is still in the package. It is not for parallel tests.
func (s *site) assertNothingLeft(t *testing.T) {
	t.Helper()
	stacks := make([]byte, 1<<20)
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		s.base.CloseIdleConnections()
		assert.Equal(c, s.opened.Load(), s.closed.Load(), "connections")
		assert.NotContains(c, string(stacks[:runtime.Stack(stacks, true)]), "retry/retryhttp.")
	}, 20*time.Second, time.Millisecond)
}

// replyWith answers with a status, a body, and pairs of headers.
func replyWith(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// cutAfter lets next send n bytes of its body, and then breaks the connection, or the stream.
func cutAfter(n int, next http.HandlerFunc) http.HandlerFunc {
	return interrupt(n, next, func(*http.Request) {})
}

// stallAfter lets next send n bytes of its body, and then falls silent.
func stallAfter(n int, next http.HandlerFunc) http.HandlerFunc {
	return interrupt(n, next, func(r *http.Request) { <-r.Context().Done() })
}

func interrupt(n int, next http.HandlerFunc, then func(*http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		next(&truncatingWriter{w, n}, r)
		w.(http.Flusher).Flush()
		then(r)
		panic(http.ErrAbortHandler)
	}
}

type truncatingWriter struct {
	http.ResponseWriter
	left int
}

func (w *truncatingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *truncatingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.left -= n
	return len(p), err
}

// onBothBases runs test with net/http's own transport as Base, and with that behind another.
func onBothBases(t *testing.T, test func(t *testing.T, serve func(...http.HandlerFunc) *site)) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		t.Run("direct", func(t *testing.T) {
			test(t, func(handlers ...http.HandlerFunc) *site { return p.serve(t, handlers...) })
		})
		t.Run("wrapped", func(t *testing.T) {
			test(t, func(handlers ...http.HandlerFunc) *site {
				s := p.serve(t, handlers...)
				s.transport.Base = stub(func(req *http.Request) (*http.Response, error) { return s.base.RoundTrip(req.Clone(req.Context())) })
				return s
			})
		})
	})
}

// postInsideDo is insideDo for a small POST.
func (s *site) postInsideDo(t *testing.T) error {
	return s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, strings.NewReader("order")) })
}

// putOff returns the error of an inner loop that found this a bad time.
func putOff(reason retry.Reason) error {
	return &retry.Error{Reason: reason, Attempts: 1, Err: &retryhttp.StatusError{StatusCode: http.StatusServiceUnavailable}}
}
