package retryhttp_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// Of HTTP/2 (RFC 9113), as far as a server needs it to misbehave in ways that net/http's cannot.
const (
	frameData, frameHeaders, frameReset, frameSettings, frameGoAway = 0, 1, 3, 4, 7
	flagEndStream, flagEndHeaders                                   = 1, 4

	noError, protocolError, internalError, refusedStream, cancelStream, enhanceYourCalm = 0, 1, 2, 7, 8, 11
)

// frames answers a request that has been read to its end.
type frames func(conn net.Conn, stream uint32)

func writeFrame(conn net.Conn, kind, flags byte, stream uint32, payload []byte) {
	head := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream)
	_, _ = conn.Write(append(head, payload...))
}

func status200(conn net.Conn, stream uint32) {
	writeFrame(conn, frameHeaders, flagEndStream|flagEndHeaders, stream, []byte{0x88})
}

func reset(code byte) frames {
	return func(conn net.Conn, stream uint32) { writeFrame(conn, frameReset, 0, stream, []byte{0, 0, 0, code}) }
}

// goAwayBelow says that the server has not taken the stream.
func goAwayBelow(code byte) frames {
	return func(conn net.Conn, stream uint32) {
		writeFrame(conn, frameGoAway, 0, 0, []byte{0, 0, 0, byte(max(stream, 2) - 2), 0, 0, 0, code})
	}
}

func goAwayAndClose(conn net.Conn, stream uint32) {
	writeFrame(conn, frameGoAway, 0, 0, []byte{0, 0, 0, byte(stream), 0, 0, 0, noError})
	conn.Close()
}

// serveFrames is serve for a server that speaks HTTP/2 by hand.
func serveFrames(t *testing.T, answers ...frames) *site {
	s := protocol(2).serve(t) // for its client and certificate
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
			writeFrame(conn, frameSettings, 0, 0, nil)
			for head := make([]byte, 9); ; {
				if _, err := io.ReadFull(conn, head); err != nil {
					return
				}
				_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
				if kind := head[3]; (kind == frameData || kind == frameHeaders) && head[4]&flagEndStream != 0 {
					answers[min(int(s.requests.Add(1)), len(answers))-1](conn, binary.BigEndian.Uint32(head[5:]))
				}
			}
		},
	}
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.URL = server.URL
	return s
}

func TestPostIsRepeatedOnlyIfHTTP2SaysItWasNotProcessed(t *testing.T) {
	bodies := map[string]func() io.Reader{
		"GetBody":  func() io.Reader { return strings.NewReader("order") },
		"one-shot": func() io.Reader { return newOneShot("order") },
	}
	for name, tt := range map[string]struct {
		first    frames
		repeated bool
	}{
		"REFUSED_STREAM":             {reset(refusedStream), true},
		"graceful GOAWAY below":      {goAwayBelow(noError), true},
		"GOAWAY below, with a fault": {goAwayBelow(enhanceYourCalm), true},
		"PROTOCOL_ERROR":             {reset(protocolError), false},
		"INTERNAL_ERROR":             {reset(internalError), false},
		"CANCEL":                     {reset(cancelStream), false},
		"GOAWAY at the stream":       {goAwayAndClose, false},
	} {
		for kind, body := range bodies {
			for conn, warmUp := range map[string][]frames{"fresh": nil, "pooled": {status200}} {
				t.Run(name+"/"+kind+"/"+conn, func(t *testing.T) {
					s := serveFrames(t, append(warmUp, tt.first, status200)...)
					for range warmUp {
						s.get(t)
					}
					err := s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, body()) })
					posts := int(s.requests.Load()) - len(warmUp)
					if tt.repeated {
						require.NoError(t, err)
						assert.Equal(t, 2, posts)
						return
					}
					require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
					assert.Equal(t, 1, posts)
					assert.Equal(t, kind == "one-shot", strings.Contains(err.Error(), "GetBody"), err)
				})
			}
		}
	}
}

func TestPooledConnectionThatIsClosingCostsNoAttempt(t *testing.T) {
	s := serveFrames(t, status200, goAwayBelow(noError), status200)
	s.transport.Policy.MaxAttempts = 1
	s.get(t)

	resp, err := s.client.Do(s.request(t, http.MethodPost, strings.NewReader("order")))
	require.NoError(t, err)
	defer resp.Body.Close()
	assert.NotNil(t, resp.Request.GetBody)
}

func TestRefusalProvesNothingAboutAnEarlierSend(t *testing.T) {
	// net/http resends a POST without a body, whatever it is told.
	s := serveFrames(t, reset(protocolError), goAwayBelow(enhanceYourCalm), status200)
	_, err := s.do(s.request(t, http.MethodPost, nil))
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.EqualValues(t, 2, s.requests.Load())
}

func TestRefusalIsReadThroughAnotherBase(t *testing.T) {
	for _, refusal := range []frames{reset(refusedStream), goAwayBelow(noError), goAwayBelow(enhanceYourCalm)} {
		s := serveFrames(t, refusal, status200)
		s.transport.Base = stub(s.base.RoundTrip)
		require.NoError(t, s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, newOneShot("order")) }))
	}
}

func TestAnotherBaseKeepsGetBody(t *testing.T) {
	s := protocol(2).serve(t, echo)
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		assert.NotNil(t, req.GetBody)
		return s.base.RoundTrip(req)
	})
	_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
	require.NoError(t, err)
}

// closeWatcher tells when the client has closed its end.
type closeWatcher struct {
	net.Conn
	closed func()
}

func (c closeWatcher) Close() error { defer c.closed(); return c.Conn.Close() }

func TestPostIsRepeatedIfItsPooledConnectionClosedFirst(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, wrapped := range []bool{false, true} {
			if wrapped && p == 2 {
				continue // net/http has no error for that which proves anything through another Base
			}
			s := p.serve(t, echo)
			if wrapped {
				s.transport.Base = stub(s.base.RoundTrip)
			}
			noticed, notice := context.WithCancel(t.Context())
			s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, addr)
				return closeWatcher{conn, notice}, err
			}
			s.get(t)
			hangUp := sync.OnceFunc(func() { s.CloseClientConnections(); <-noticed.Done() })
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { hangUp() }})

			require.NoError(t, s.insideDo(t, func() *http.Request {
				return s.request(t, http.MethodPost, newOneShot("order")).WithContext(ctx)
			}))
			assert.EqualValues(t, 2, s.requests.Load(), "the GET and one POST")
		}
	})
}

func TestBlankKeyDoesNotMakeAPostSafe(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, failure := range []http.HandlerFunc{reply(500), hangUp} {
			for _, key := range []string{"", " "} {
				s := p.serve(t, reply(200), func(w http.ResponseWriter, r *http.Request) {
					assert.Contains(t, r.Header, "Idempotency-Key")
					failure(w, r)
				})
				s.get(t) // on a pooled connection, net/http would resend it too
				err := s.insideDo(t, func() *http.Request {
					req := s.request(t, http.MethodPost, nil)
					req.Header.Set("Idempotency-Key", key)
					return req
				})
				require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
				assert.EqualValues(t, 2, s.requests.Load(), "the GET and one POST")
			}
		}
	})
}

func TestAnotherBaseCanWithholdGetBodyItself(t *testing.T) {
	s := serveFrames(t, reset(refusedStream), reset(protocolError), status200)
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.GetBody = nil
		return s.base.RoundTrip(req)
	})
	_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.EqualValues(t, 2, s.requests.Load())
}

func TestBaseThatVouchesForAPostHasItRepeated(t *testing.T) {
	open := errors.New("breaker is open")
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			err            error
			posts          int32
			outcomeUnknown bool
		}{
			"vouched":            {retryhttp.NotSent(open), 1, false},
			"wrapped":            {fmt.Errorf("auth: %w", retryhttp.NotSent(open)), 1, false},
			"around a join":      {retryhttp.NotSent(errors.Join(open, io.EOF)), 1, false},
			"permanent":          {retryhttp.NotSent(retry.Permanent(open)), 0, false},
			"not vouched":        {open, 0, true},
			"from inside a join": {errors.Join(retryhttp.NotSent(open), io.EOF), 0, true},
			"a typed nil":        {fmt.Errorf("auth: %w", (*url.Error)(nil)), 0, true},
		} {
			s, tokens := p.serve(t, echo), p.serve(t, reply(200))
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				if tokens.requests.Load() > 0 {
					return s.base.RoundTrip(req)
				}
				// With the request's context, this looks to httptrace like the POST itself.
				_, err := tokens.do(tokens.request(t, http.MethodGet, nil).WithContext(req.Context()))
				assert.NoError(t, errors.Join(err, req.Body.Close()))
				return nil, tt.err
			})
			_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
			assert.Equal(t, tt.posts, s.requests.Load(), name)
			assert.Equal(t, tt.posts == 0, err != nil, name)
			assert.Equal(t, tt.outcomeUnknown, errors.Is(err, retry.ErrOutcomeUnknown), name)
		}
	})
}

func TestNotSentChangesNothingElse(t *testing.T) {
	require.NoError(t, retryhttp.NotSent(nil))
	err := retryhttp.NotSent(io.EOF)
	require.ErrorIs(t, err, io.EOF)
	require.EqualError(t, err, "EOF")
	assert.Equal(t, retry.ClassDropped, retry.Classify(err))
}

func TestNotSentOfAnotherRequestVouchesForNothing(t *testing.T) {
	breaker := stub(func(*http.Request) (*http.Response, error) { return nil, retryhttp.NotSent(io.EOF) })
	for _, other := range []*http.Client{{Transport: breaker}, {Transport: &retryhttp.Transport{Base: breaker, Policy: retry.Policy{MaxAttempts: 1}}}} {
		s := protocol(1).serve(t, reply(200))
		s.transport.Check = func(resp *http.Response) error {
			_, err := other.Get(resp.Request.URL.JoinPath("key").String()) //nolint:bodyclose // it always fails
			return err
		}
		_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
		require.NoError(t, err)
		assert.EqualValues(t, 1, s.requests.Load())
	}
}

func TestTimeoutStatusAfterTheWholePostIsAnUnknownOutcome(t *testing.T) {
	onBothBases(t, func(t *testing.T, serve func(...http.HandlerFunc) *site) {
		for name, body := range map[string]func() io.Reader{
			"none":     func() io.Reader { return nil },
			"small":    func() io.Reader { return strings.NewReader("order") },
			"large":    func() io.Reader { return strings.NewReader(strings.Repeat("x", 1<<20)) },
			"one-shot": func() io.Reader { return newOneShot("order") },
		} {
			for status, first := range map[int]http.HandlerFunc{408: reply(408, "X-Should-Retry", "true"), 499: reply(499)} {
				s := serve(first)
				got, err := s.do(s.request(t, http.MethodPost, body()))
				require.NoError(t, err, name)
				assert.Equal(t, status, got.status, name)

				err = s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, body()) })
				require.ErrorIs(t, err, retry.ErrOutcomeUnknown, name)
				assert.EqualValues(t, 2, s.requests.Load(), "%s: one for each call", name)
			}
		}
	})
}

// slowBody gives its first bytes, and the rest only once the gate is open.
func slowBody(rest gate) io.ReadCloser {
	return io.NopCloser(io.MultiReader(strings.NewReader("or"), &afterGate{rest, strings.NewReader("der")}))
}

type afterGate struct {
	gate
	io.Reader
}

func (r *afterGate) Read(p []byte) (int, error) { <-r.gate; return r.Reader.Read(p) }

func TestPostThatGets408BeforeItsEndIsRepeatedAndNeverFinished(t *testing.T) {
	onBothBases(t, func(t *testing.T, serve func(...http.HandlerFunc) *site) {
		for _, length := range []int64{5, -1} {
			rest, firstRead := make(gate), make(chan error, 1)
			s := serve(func(w http.ResponseWriter, r *http.Request) {
				// Like a timeout middleware, it answers while its handler reads on.
				_ = http.NewResponseController(w).EnableFullDuplex()
				w.WriteHeader(http.StatusRequestTimeout)
				w.(http.Flusher).Flush()
				_, err := io.ReadAll(r.Body)
				firstRead <- err
			}, echo)
			s.transport.Check = func(resp *http.Response) error {
				if resp.StatusCode == http.StatusRequestTimeout {
					rest.open()
				}
				return nil
			}
			req := s.request(t, http.MethodPost, slowBody(rest))
			req.ContentLength, req.GetBody = length, func() (io.ReadCloser, error) { return slowBody(rest), nil }

			got, err := s.do(req)
			require.NoError(t, err)
			assert.Equal(t, answer{200, "order"}, got)
			assert.Error(t, <-firstRead, "the first request must stay incomplete")
		}
	})
}

func TestEnclosingLoopRepeatsAPostThatGot408InsteadOf100Continue(t *testing.T) {
	onBothBases(t, func(t *testing.T, serve func(...http.HandlerFunc) *site) {
		s := serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestTimeout) }, echo)
		s.base.ExpectContinueTimeout, s.transport.Policy.MaxAttempts = time.Minute, 1
		require.NoError(t, s.insideDo(t, func() *http.Request {
			req := s.request(t, http.MethodPost, strings.NewReader("order"))
			req.Header.Set("Expect", "100-continue")
			return req
		}))
		assert.EqualValues(t, 2, s.requests.Load())
	})
}

func TestUnreadBodyProvesNothingIfBaseSentACopy(t *testing.T) {
	s := protocol(1).serve(t, reply(408))
	s.transport.Base = stub(func(req *http.Request) (_ *http.Response, err error) {
		defer req.Body.Close()
		req = req.Clone(req.Context())
		req.Body, err = req.GetBody()
		require.NoError(t, err)
		return s.base.RoundTrip(req)
	})
	err := s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, strings.NewReader(content)) })
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.EqualValues(t, 1, s.requests.Load())
}

// failOver is a Base that sends a request to second if first fails it.
func failOver(first, second *site) stub {
	return func(req *http.Request) (*http.Response, error) {
		resp, err := first.base.RoundTrip(req)
		if err == nil && resp.StatusCode < 500 {
			return resp, nil
		} else if err == nil {
			resp.Body.Close()
		}
		req = req.Clone(req.Context())
		req.URL.Host = second.Listener.Addr().String()
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
		return second.base.RoundTrip(req)
	}
}

func TestRefusalAfterBaseFailedOverProvesNothing(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, acts := range []http.HandlerFunc{hangUp, reply(502)} {
			for name, then := range map[string]func() *site{
				"429": func() *site { return p.serve(t, reply(429)) },
				"404": func() *site { return p.serve(t, reply(404)) },
				"a refused certificate": func() *site {
					s := p.serve(t, reply(200))
					s.TLS.ClientAuth = tls.RequireAnyClientCert
					return s
				},
			} {
				first := p.serve(t, acts)
				first.transport.Base = failOver(first, then())
				require.ErrorIs(t, first.postInsideDo(t), retry.ErrOutcomeUnknown, name)
				assert.EqualValues(t, 1, first.requests.Load(), name)
			}
		}
	})
}

func TestFailoverAfterARefusedDialKeepsTheProof(t *testing.T) {
	first, second := protocol(1).serve(t), protocol(1).serve(t, reply(429), reply(200))
	first.divert(9, refusing(t))
	first.transport.Base = failOver(first, second)
	require.NoError(t, first.postInsideDo(t))
	assert.EqualValues(t, 2, second.requests.Load())
}

func TestRefusalAfterBaseFollowedARedirect(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for status, repeated := range map[int]bool{302: false, 303: false, 307: true, 308: true} {
			for _, traced := range []bool{true, false} {
				s := p.serve(t, reply(status, "Location", "/next"), reply(429), reply(200))
				s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
					if !traced {
						req = req.WithContext(t.Context())
					}
					return s.Client().Do(req)
				})
				s.transport.Check = func(resp *http.Response) error {
					if resp.StatusCode == http.StatusTooManyRequests && !traced {
						return retryhttp.NotSent(errThrottled) // which is true of the last send alone
					}
					return nil
				}
				err := s.postInsideDo(t)
				assert.Equal(t, repeated, err == nil, "%d: %v", status, err)
				assert.Equal(t, !repeated, errors.Is(err, retry.ErrOutcomeUnknown), "%d: %v", status, err)
			}
		}
	})
}

func TestKeyThatBaseAddsDoesNotMakeAPostSafe(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			handlers handlers
			requests int32
		}{
			"502":               {handlers{reply(502)}, 1},
			"408":               {handlers{reply(408)}, 1},
			"a failed redirect": {handlers{reply(303, "Location", "/result"), reply(503)}, 4},
		} {
			s := p.serve(t, tt.handlers...)
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				req = req.Clone(req.Context())
				req.Header.Set("Idempotency-Key", rand.Text())
				return s.base.RoundTrip(req)
			})
			require.ErrorIs(t, s.postInsideDo(t), retry.ErrOutcomeUnknown, name)
			assert.Equal(t, tt.requests, s.requests.Load(), name)
		}
	})
}

func TestKeyThatBaseRenamesStillMakesAPostSafe(t *testing.T) {
	s := protocol(1).serve(t, reply(502), reply(200))
	s.transport.Policy.MaxAttempts = 1
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header = http.Header{"Request-Id": req.Header["Idempotency-Key"]}
		return s.base.RoundTrip(req)
	})
	require.NoError(t, s.insideDo(t, func() *http.Request {
		req := s.request(t, http.MethodPost, nil)
		req.Header.Set("Idempotency-Key", "k")
		return req
	}))
}

func TestRequestWithAResponsesContextIsJudgedByItself(t *testing.T) {
	s := protocol(1).serve(t, reply(502))
	post, err := s.client.Post(s.URL, "", nil)
	require.NoError(t, err)
	defer post.Body.Close()
	get, err := s.Client().Do(s.request(t, http.MethodGet, nil).WithContext(post.Request.Context()))
	require.NoError(t, err)
	defer get.Body.Close()
	require.ErrorIs(t, retryhttp.CheckResponse(post), retry.ErrOutcomeUnknown)
	assert.NotErrorIs(t, retryhttp.CheckResponse(get), retry.ErrOutcomeUnknown)
}

func TestLaterRefusalDoesNotClearAnUnknownOutcome(t *testing.T) {
	s := protocol(1).serve(t, hangUp, reply(429))
	s.transport.Policy.RetryOutcomeUnknown = true
	require.ErrorIs(t, s.postInsideDo(t), retry.ErrOutcomeUnknown)
	assert.EqualValues(t, 3, s.requests.Load(), "the enclosing loop adds none")
}

// stuckConn lets a write through, and once armed does not return from it.
type stuckConn struct {
	net.Conn
	armed   *atomic.Bool
	release gate
}

func (c stuckConn) Write(p []byte) (int, error) {
	stuck := c.armed.Load()
	n, err := c.Conn.Write(p)
	if stuck {
		<-c.release
	}
	return n, err
}

func TestPostCancelledInMidWriteMayHaveArrived(t *testing.T) {
	for _, theOldWay := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		armed, release := new(atomic.Bool), make(gate)
		s := protocol(2).serve(t, reply(200), stall(cancel))
		s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return stuckConn{conn, armed, release}, err
		}
		s.get(t)
		armed.Store(true)
		req := s.request(t, http.MethodPost, nil)
		if theOldWay {
			req.Cancel = ctx.Done() //nolint:staticcheck // as http.Client.Timeout does
		} else {
			req = req.WithContext(ctx)
		}

		_, err := s.do(req)
		release.open()
		require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	}
}

func TestSendThatBaseLeavesRunningIsStopped(t *testing.T) {
	s, dialing, connect := protocol(1).serve(t, reply(200)), make(gate), make(gate)
	abandoned := make(chan error, 1)
	slow := s.base.Clone()
	defer slow.CloseIdleConnections()
	slow.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		dialing.open()
		<-connect
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	s.transport.Policy.MaxAttempts = 1
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) { // a breaker with a timeout of its own
		go func() {
			_, err := slow.RoundTrip(req) //nolint:bodyclose // it must fail
			abandoned <- err
		}()
		<-dialing
		return nil, os.ErrDeadlineExceeded
	})

	_, err := s.do(s.request(t, http.MethodPost, nil))
	connect.open()
	require.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
	require.ErrorIs(t, <-abandoned, context.Canceled)
	assert.Zero(t, s.requests.Load())
}

func TestClientTimeoutKeepsAnUnknownOutcome(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, answers := range map[string]handlers{
			"the headers":  {stall(func() {})},
			"the body":     {stallAfter(1, reply(200))},
			"its redirect": {reply(303, "Location", "/result"), stall(func() {})},
		} {
			s := p.serve(t, answers...)
			var err error
			// On a busy machine, a short limit may pass before the request has left.
			for s.client.Timeout = 20 * time.Millisecond; s.requests.Load() == 0; s.client.Timeout *= 2 {
				err = s.postInsideDo(t)
			}
			require.ErrorIs(t, err, retry.ErrOutcomeUnknown, name)
			assert.LessOrEqual(t, int(s.requests.Load()), len(answers), name)

			err = s.insideDo(t, func() *http.Request { return s.request(t, http.MethodGet, nil) })
			var e *retry.Error
			require.ErrorAs(t, err, &e, name)
			assert.Equal(t, retry.ReasonAttempts, e.Reason, "%s of a GET", name)
		}
	})
}

// fetchingTokens makes the site's Base ask another server first, with the request's context.
func (s *site) fetchingTokens(t *testing.T, tokens *site) {
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		resp, err := tokens.Client().Do(tokens.request(t, http.MethodPost, strings.NewReader("grant")).WithContext(req.Context()))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		return s.base.RoundTrip(req)
	})
}

func TestTokenFetchBeforeTheBodyIsReadKeepsTheProof(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			first    http.HandlerFunc
			repeated bool
		}{
			"429":       {reply(429), true},
			"307":       {reply(307, "Location", "/next"), true},
			"408":       {reply(408), false},
			"502":       {reply(502), false},
			"a hang-up": {hangUp, false},
		} {
			for _, body := range []string{"order", strings.Repeat("x", 1<<16)} {
				s := p.serve(t, tt.first, reply(200))
				s.fetchingTokens(t, p.serve(t, reply(200)))
				err := s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, strings.NewReader(body)) })
				assert.Equal(t, tt.repeated, err == nil, "%s: %v", name, err)
				assert.Equal(t, !tt.repeated, errors.Is(err, retry.ErrOutcomeUnknown), "%s: %v", name, err)
				assert.Equal(t, tt.repeated, s.requests.Load() > 1, name)
			}
		}
	})
}

func TestRedirectAfterBaseFailedOverIsNotFollowed(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, status := range []int{307, 308} {
			for _, allowed := range []bool{false, true} {
				first := p.serve(t, reply(502), reply(200))
				first.transport.Base = failOver(first, p.serve(t, reply(status, "Location", first.URL)))
				first.transport.Policy.RetryOutcomeUnknown = allowed
				err := first.postInsideDo(t)
				assert.Equal(t, !allowed, errors.Is(err, retry.ErrOutcomeUnknown), "%d: %v", status, err)
				assert.Equal(t, allowed, first.requests.Load() > 1, status)
			}
		}
	})
}

func TestNoErrorProvesAPostUnprocessedOnceAResponseHasBegun(t *testing.T) {
	s := protocol(1).serve(t, reply(http.StatusCreated))
	base := s.transport.Base
	s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
		resp, err := base.RoundTrip(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		return nil, errors.New("http: server closed idle connection") // as from a request that Base made afterwards
	})
	_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
	assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestOnlyA529ThatInvitesARetryProvesThatAPostDidNothing(t *testing.T) {
	for name, tt := range map[string]struct {
		first    http.HandlerFunc
		requests int
	}{
		"529 with true": {reply(529, "X-Should-Retry", "true"), 2},
		"529":           {reply(529), 1},
		"529 with both": {reply(529, "X-Should-Retry", "true, false"), 1},
		"503 with true": {reply(503, "X-Should-Retry", "true"), 1},
	} {
		s := protocol(1).serve(t, tt.first, reply(201))
		_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
		require.NoError(t, err, name)
		assert.EqualValues(t, tt.requests, s.requests.Load(), name)
	}
}

func TestPostThatMayHaveTakenEffectIsLoggedAtError(t *testing.T) {
	var log strings.Builder
	s := protocol(1).serve(t, reply(503))
	s.transport.Policy.Logger = slog.New(slog.NewTextHandler(&log, nil))
	_, err := s.do(s.request(t, http.MethodPost, nil))
	require.NoError(t, err)
	assert.Contains(t, log.String(), `level=ERROR msg="gave up"`)
}

func TestBaseGetsNoBodyFromAGetBodyThatFails(t *testing.T) {
	req, err := http.NewRequest(http.MethodPost, "http://api.test/", newOneShot("order"))
	require.NoError(t, err)
	req.GetBody = func() (io.ReadCloser, error) { return nil, io.ErrClosedPipe }
	_, err = (&retryhttp.Transport{Base: stub(func(req *http.Request) (*http.Response, error) {
		body, err := req.GetBody()
		assert.True(t, body == nil)
		return nil, err
	})}).RoundTrip(req) //nolint:bodyclose // there is no response
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestRefusalWithNoWaitAndQuotaLeftIsFinal(t *testing.T) {
	for _, status := range []int{403, 409} {
		for remaining, requests := range map[string]int{"4": 1, "0": 3} {
			s := protocol(1).serve(t, reply(status, "Retry-After", "0", "X-RateLimit-Remaining", remaining))
			assert.Equal(t, status, s.get(t).status)
			assert.EqualValues(t, requests, s.requests.Load(), "%d with %s left", status, remaining)
		}
	}
}
