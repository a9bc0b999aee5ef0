package retryhttp_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"testing"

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
