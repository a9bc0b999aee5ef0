package integration_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twitchtv/twirp"
	"golang.org/x/net/http2"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retryhttp"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// postInLoop sends one order from inside an enclosing loop.
func postInLoop(ctx context.Context, client *http.Client, target, order string) error {
	return instant().Do(ctx, func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader(order))
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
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

func twirpError(code twirp.ErrorCode) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = twirp.WriteError(w, twirp.NewError(code, "on purpose"))
	}
}

func TestTwirpCallIsRepeatedOnlyIfItWasRefused(t *testing.T) {
	t.Parallel()
	for code, requests := range map[twirp.ErrorCode]int32{
		twirp.DeadlineExceeded: 1, twirp.Canceled: 1, twirp.Unavailable: 1, twirp.Internal: 1, twirp.ResourceExhausted: 25,
	} {
		var served atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			served.Add(1)
			twirpError(code)(w, r)
		}))
		defer server.Close()
		err := postInLoop(t.Context(), retryhttp.NewClient(instant()), server.URL, "order")
		assert.Equal(t, requests, served.Load(), code)
		assert.Equal(t, requests == 1, errors.Is(err, retry.ErrOutcomeUnknown), "%s: %v", code, err)
	}
}

// orderBook is a server that applies orders, and fails at random before and after.
type orderBook struct {
	mu      sync.Mutex
	random  *mathrand.Rand
	applied map[string]int
}

func (b *orderBook) pick(handlers ...http.HandlerFunc) http.HandlerFunc {
	b.mu.Lock()
	defer b.mu.Unlock()
	return handlers[b.random.IntN(len(handlers))]
}

func (b *orderBook) timesApplied(order string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.applied[order]
}

func respond(status int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
	}
}

func abort(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// inMidBody starts a 200, and leaves the rest to then.
func inMidBody(then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "9")
		_, _ = io.WriteString(w, "ok")
		w.(http.Flusher).Flush()
		then(w, r)
	}
}

func (b *orderBook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	order, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
		abort(w, r)
	case r.URL.Path == "/standby":
		respond(http.StatusTooManyRequests)(w, r)
	case r.Method == http.MethodGet:
		b.pick(respond(200), respond(429), respond(503), abort)(w, r)
	default:
		apply := func(w http.ResponseWriter, r *http.Request) {
			b.mu.Lock()
			b.applied[string(order)]++
			b.mu.Unlock()
			b.pick(
				respond(200), respond(200), respond(200), respond(200), respond(303, "Location", "/receipt"), respond(303, "Location", "/receipt"),
				twirpError(twirp.DeadlineExceeded), twirpError(twirp.Canceled), respond(499), respond(502), respond(503, "Retry-After", "1"),
				abort, inMidBody(abort), b.pick(silence, inMidBody(silence)),
			)(w, r)
		}
		b.pick(apply, apply, apply, twirpError(twirp.ResourceExhausted), respond(425), respond(307, "Location", "/"))(w, r)
	}
}

// oddBases are the ways in which a Base may stand between retryhttp and the server.
var oddBases = map[string]func(http.RoundTripper) http.RoundTripper{
	"plain": func(base http.RoundTripper) http.RoundTripper { return base },
	"follows redirects": func(base http.RoundTripper) http.RoundTripper {
		return roundTripper((&http.Client{Transport: base}).Do)
	},
	"adds a key": func(base http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Idempotency-Key", rand.Text())
			req.GetBody = nil // or net/http would resend it, to a server that ignores keys
			return base.RoundTrip(req)
		})
	},
	"fails over": func(base http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := base.RoundTrip(req)
			if req.GetBody == nil || err == nil && resp.StatusCode < 500 {
				return resp, err
			} else if err == nil {
				resp.Body.Close()
			}
			req = req.Clone(req.Context())
			req.URL = req.URL.ResolveReference(&url.URL{Path: "/standby"})
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
			return base.RoundTrip(req)
		})
	},
}

func TestNoOrderIsAppliedTwiceOrInSilence(t *testing.T) {
	t.Parallel()
	const orders = 120
	for _, route := range []string{"HTTP1", "HTTP2", "nginx"} {
		for name, wrap := range oddBases {
			t.Run(route+"/"+name, func(t *testing.T) {
				t.Parallel()
				book := &orderBook{random: mathrand.New(mathrand.NewPCG(1, 2)), applied: map[string]int{}}
				server := httptest.NewUnstartedServer(book)
				server.Config.ErrorLog = log.New(io.Discard, "", 0)
				if server.EnableHTTP2 = route == "HTTP2"; server.EnableHTTP2 {
					server.StartTLS()
				} else {
					server.Start()
				}
				t.Cleanup(server.Close)
				target := server.URL
				if route == "nginx" {
					target = "http://" + servers.StartNginx(t, "", "location / { proxy_pass "+server.URL+"; }").Addr
				}
				client := retryhttp.NewClient(instant())
				client.Timeout, client.Transport.(*retryhttp.Transport).Base = time.Second, wrap(server.Client().Transport)

				var errs [orders]error
				var callers sync.WaitGroup
				const atOnce = 10
				for first := range atOnce {
					callers.Go(func() {
						for i := first; i < orders; i += atOnce {
							errs[i] = postInLoop(t.Context(), client, target, fmt.Sprint(i))
						}
					})
				}
				callers.Wait()

				var succeeded, unknown int
				for i, err := range errs {
					times := book.timesApplied(fmt.Sprint(i))
					assert.LessOrEqual(t, times, 1, "order %d: %v", i, err)
					if err == nil {
						succeeded++
						assert.Equal(t, 1, times, "order %d", i)
					} else if times > 0 {
						unknown++
						assert.ErrorIs(t, err, retry.ErrOutcomeUnknown, "order %d", i)
					}
				}
				assert.NotZero(t, succeeded)
				assert.NotZero(t, unknown)
			})
		}
	}
}

// resetOnce starts a server that acts on each request, and answers the first with PROTOCOL_ERROR.
func resetOnce(t *testing.T, applied *atomic.Int32) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			_ = framer.WriteSettings()
			for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
				head := frame.Header()
				if head.Type != http2.FrameData && head.Type != http2.FrameHeaders || !head.Flags.Has(http2.FlagDataEndStream) {
					continue
				}
				if applied.Add(1) == 1 {
					_ = framer.WriteRSTStream(head.StreamID, http2.ErrCodeProtocol)
				} else {
					const status200 = 0x88 // in HPACK's static table
					_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: head.StreamID, BlockFragment: []byte{status200}, EndStream: true, EndHeaders: true})
				}
			}
		},
	}
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server
}

func TestHTTP2FromXNetDoesNotResendAPostAfterAProtocolError(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		order   string
		wrapped bool
	}{"no body": {"", false}, "another Base": {"order", true}} {
		var applied atomic.Int32
		server := resetOnce(t, &applied)
		base := &http.Transport{TLSClientConfig: server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()}
		_, err := http2.ConfigureTransports(base) //nolint:staticcheck // it is the only way to swap in this HTTP/2
		require.NoError(t, err)
		transport := &retryhttp.Transport{Base: base, Policy: instant()}
		if tt.wrapped {
			transport.Base = roundTripper(base.RoundTrip)
		}

		err = postInLoop(t.Context(), &http.Client{Transport: transport}, server.URL, tt.order)
		require.ErrorIs(t, err, retry.ErrOutcomeUnknown, name)
		require.ErrorContains(t, err, "PROTOCOL_ERROR", name)
		assert.EqualValues(t, 1, applied.Load(), name)
	}
}
