package retryhttp_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestEachMethodAgainstEachFailure(t *testing.T) {
	status := func(code int) func(*testing.T, protocol) *site {
		return func(t *testing.T, p protocol) *site { return p.serve(t, reply(code), reply(200)) }
	}
	before := func(addr func(*testing.T, *site) string) func(*testing.T, protocol) *site {
		return func(t *testing.T, p protocol) *site {
			s := p.serve(t, reply(200))
			s.transport.Policy.AttemptTimeout = time.Hour
			s.divert(1, addr(t, s))
			return s
		}
	}
	// Each site fails once. safe and unsafe are the requests that the server must see.
	failures := map[string]struct {
		site         func(*testing.T, protocol) *site
		safe, unsafe int32
	}{
		"refused dial": {before(func(t *testing.T, _ *site) string { return refusing(t) }), 1, 1},
		"hang-up in the handshake": {before(func(t *testing.T, _ *site) string {
			return listen(t, func(net.Conn) {})
		}), 1, 1},
		"timeout in the handshake": {before(func(t *testing.T, s *site) string {
			return listen(t, func(net.Conn) { s.clock.After(time.Hour); <-t.Context().Done() })
		}), 1, 1},
		"hang-up": {func(t *testing.T, p protocol) *site { return p.serve(t, hangUp, reply(200)) }, 2, 1},
		"timeout": {func(t *testing.T, p protocol) (s *site) {
			s = p.serve(t, stall(func() { s.clock.After(time.Hour) }), reply(200))
			s.transport.Policy.AttemptTimeout = time.Hour
			return s
		}, 2, 1},
		"404": {status(404), 1, 1}, "408": {status(408), 2, 1}, "425": {status(425), 2, 2}, "429": {status(429), 2, 2},
		"500": {status(500), 2, 1}, "503": {status(503), 2, 1},
	}
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, failure := range failures {
			for _, method := range []string{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "POST", "PATCH"} {
				for _, key := range []bool{false, true} {
					t.Run(fmt.Sprint(name, "/", method, "/key=", key), func(t *testing.T) {
						t.Parallel()
						s := failure.site(t, p)
						err := s.insideDo(t, func() *http.Request {
							req := s.request(t, method, strings.NewReader("payload"))
							if key {
								req.Header.Set("Idempotency-Key", "k")
							}
							return req
						})
						want := failure.safe
						if !key && method[0] == 'P' && method != "PUT" {
							want = failure.unsafe
						}
						assert.Equal(t, want, s.requests.Load())
						assert.Equal(t, want < failure.safe, errors.Is(err, retry.ErrOutcomeUnknown), err)
						assert.Equal(t, want < failure.safe || name == "404", err != nil, err)
					})
				}
			}
		}
	})
}

func TestOtherWaysToSayThatAPostIsSafe(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, allow := range map[string]func(*site, *http.Request){
			"nil key":    func(_ *site, req *http.Request) { req.Header["Idempotency-Key"] = nil },
			"X- key":     func(_ *site, req *http.Request) { req.Header.Set("x-idempotency-key", "k") },
			"the policy": func(s *site, _ *http.Request) { s.transport.Policy.RetryOutcomeUnknown = true },
		} {
			s := p.serve(t, hangUp, reply(503), echo)
			req := s.request(t, http.MethodPost, strings.NewReader("payload"))
			allow(s, req)
			got, err := s.do(req)
			require.NoError(t, err, name)
			assert.Equal(t, answer{200, "payload"}, got, name)
		}
	})
}

func TestEnclosingLoopDoesNotRepeatAnAnsweredPost(t *testing.T) {
	brokenBody := func(w http.ResponseWriter, r *http.Request) {
		reply(200, "Content-Length", "100")(w, r)
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	seeOther := reply(303, "Location", "/result", "Connection", "close")
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			handlers []http.HandlerFunc
			requests int32
		}{
			"its answer breaks off":       {[]http.HandlerFunc{brokenBody}, 1},
			"its redirect is refused":     {[]http.HandlerFunc{seeOther, reply(429)}, 4},
			"its redirect is hung up on":  {[]http.HandlerFunc{seeOther, hangUp}, 4},
			"the redirect's answer broke": {[]http.HandlerFunc{seeOther, brokenBody}, 2},
		} {
			s := p.serve(t, tt.handlers...)
			err := s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, nil) })
			require.ErrorIs(t, err, retry.ErrOutcomeUnknown, name)
			assert.Equal(t, tt.requests, s.requests.Load(), name)
		}
	})
}

func TestWhatCannotSucceedIsTriedOnce(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		plain := listen(t, func(c net.Conn) {
			_, _ = io.WriteString(c, "HTTP/1.1 400 Bad Request\r\n\r\n")
			_, _ = io.Copy(io.Discard, c)
		})
		for text, spoil := range map[string]func(*site, *http.Request){
			"unknown authority": func(s *site, _ *http.Request) { s.base.TLSClientConfig.RootCAs = x509.NewCertPool() },
			"not other.test":    func(s *site, _ *http.Request) { s.base.TLSClientConfig.ServerName = "other.test" },
			"expired or is not yet": func(s *site, _ *http.Request) {
				s.base.TLSClientConfig.Time = func() time.Time { return time.Unix(-1e6, 0) }
			},
			"protocol version": func(s *site, _ *http.Request) {
				s.base.TLSClientConfig.MinVersion, s.base.TLSClientConfig.MaxVersion = tls.VersionTLS10, tls.VersionTLS10
			},
			"response to HTTPS client": func(_ *site, req *http.Request) { req.URL.Host = plain },
			"unsupported protocol":     func(_ *site, req *http.Request) { req.URL.Scheme = "gopher" },
			"invalid header":           func(_ *site, req *http.Request) { req.Header.Set("X", "\n") },
		} {
			s := p.serve(t, reply(200))
			req := s.request(t, http.MethodPost, nil)
			spoil(s, req)
			_, err := s.do(req)
			var e *retry.Error
			require.ErrorAs(t, err, &e, text)
			require.ErrorContains(t, err, text)
			assert.Equal(t, 1, e.Attempts, text)
			assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown, text)
			assert.Equal(t, req.URL.Host == plain, errors.Is(err, http.ErrSchemeMismatch), text)
		}
	})
}

func TestFailedDialProvesNothingAfterAConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(http.StatusSeeOther, "Location", "https://"+refusing(t)))
		s.transport.Base = stub(s.Client().Do) // which follows the redirect itself

		_, err := s.do(s.request(t, http.MethodPost, strings.NewReader("order")))
		require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.EqualValues(t, 1, s.requests.Load())
	})
}

func TestUnwritableURLIsPermanentAndNeverLeft(t *testing.T) {
	s := protocol(1).serve(t, echo)
	req := s.request(t, http.MethodPost, nil)
	req.URL.RawQuery = "a\nb"

	_, err := s.do(req)
	require.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.Equal(t, retry.ClassPermanent, retry.Classify(err))
}

func TestPostIsKnownWhenBaseDoesNotNameTheRequest(t *testing.T) {
	s := protocol(1).serve(t)
	s.transport.Base = stub(func(*http.Request) (*http.Response, error) {
		s.requests.Add(1)
		return &http.Response{StatusCode: http.StatusInternalServerError}, nil
	})

	err := s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, nil) })
	require.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestIdempotentMethodsAreRepeated(t *testing.T) {
	for requests, methods := range map[int32][]string{
		2: {"QUERY", "PROPFIND", "REPORT", "SEARCH", "PROPPATCH", "MKCOL", "COPY", "MOVE", "UNLOCK", "VERSION-CONTROL"},
		1: {"LOCK", "PATCH", "PURGE", "get"},
	} {
		for _, method := range methods {
			s := protocol(1).serve(t, reply(502), reply(200))
			_, err := s.do(s.request(t, method, strings.NewReader("query")))
			require.NoError(t, err)
			assert.Equal(t, requests, s.requests.Load(), method)
		}
	}
}

func TestPostIsNotRepeatedWhenItsRedirectFails(t *testing.T) {
	seeOther := func(location string) http.HandlerFunc { return reply(303, "Location", location) }
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			handlers []http.HandlerFunc
			text     string
			requests int32
		}{
			"a bad Location":    {[]http.HandlerFunc{seeOther("http://[bad")}, "cannot be parsed", 1},
			"a later bad one":   {[]http.HandlerFunc{seeOther("/next"), reply(307, "Location", "/%zz")}, "cannot be parsed", 2},
			"an unknown scheme": {[]http.HandlerFunc{seeOther("gopher://127.0.0.1/")}, "unsupported protocol", 1},
			"a circle":          {[]http.HandlerFunc{seeOther("/again")}, "stopped after 10 redirects", 10},
		} {
			s := p.serve(t, tt.handlers...)
			s.client = retryhttp.NewClient(retry.Policy{})
			s.client.Transport = s.transport
			err := s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, nil) })
			require.ErrorIs(t, err, retry.ErrOutcomeUnknown, name)
			require.ErrorContains(t, err, tt.text)
			assert.Equal(t, tt.requests, s.requests.Load(), name)

			s.requests.Store(0)
			_, err = s.do(s.request(t, http.MethodGet, nil))
			assert.True(t, err != nil && !errors.Is(err, retry.ErrOutcomeUnknown), "a GET: %v", err)
		}
	})
}
