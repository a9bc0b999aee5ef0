package retryhttp_test

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
	"github.com/retry/retry/retryhttp"
)

// gate holds a handler back until another event has opened it.
type gate chan struct{}

func (g gate) open() { close(g) }

func (g gate) before(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { <-g; next(w, r) }
}

func (g gate) openedBy(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { g.open(); next(w, r) }
}

func (p protocol) serveHedged(t *testing.T, handlers ...http.HandlerFunc) *site {
	s := p.serve(t, handlers...)
	s.transport.Hedger = &retryhedge.Hedger{After: time.Millisecond}
	return s
}

func TestWinnersBodyIsReadAfterTheLoserIsCancelled(t *testing.T) {
	body := strings.Repeat("x", 512<<10)
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, budget := range []time.Duration{0, time.Hour} {
			cancelled := make(gate)
			s := p.serveHedged(t,
				func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done(); cancelled.open() },
				func(w http.ResponseWriter, _ *http.Request) {
					w.(http.Flusher).Flush()
					<-cancelled
					_, _ = io.WriteString(w, body)
				})
			checks := 0
			s.transport.Check = func(*http.Response) error { checks++; return nil }
			s.transport.Policy.Budget = budget
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				req.Header.Set("X-Sloppy", "written in place") // a race, if the copies share it
				return s.base.RoundTrip(req)
			})
			assert.True(t, s.get(t) == answer{200, body})
			assert.Equal(t, 1, checks)
			assert.EqualValues(t, 1, s.transport.Hedger.Stats().Hedges)
			s.assertNothingLeft(t)
		}
	})
}

func TestCopyThatFailsWaitsForTheOther(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			quick, slow http.HandlerFunc
			classify    retry.Classifier
			want        answer
		}{
			"a 503":                   {stallAfter(1, reply(503)), reply(200), nil, answer{200, "OK"}},
			"a hang-up":               {hangUp, reply(200), nil, answer{200, "OK"}},
			"a 404 that is retried":   {reply(404), reply(200), retry.If(func(error) bool { return true }), answer{200, "OK"}},
			"a 404 that is an answer": {reply(404), stall(func() {}), nil, answer{404, "Not Found"}},
			"both fail":               {reply(503), reply(503), nil, answer{503, "Service Unavailable"}},
		} {
			returned := make(gate)
			s := p.serveHedged(t, returned.before(tt.slow), tt.quick)
			s.transport.Policy.MaxAttempts, s.transport.Policy.Classify = 1, tt.classify
			var copies atomic.Int32
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				defer func() {
					if copies.Add(1) == 1 {
						returned.open()
					}
				}()
				return s.base.RoundTrip(req)
			})
			assert.Equal(t, tt.want, s.get(t), name)
			s.assertNothingLeft(t)
		}
	})
}

func TestHedgedAttemptIsRetriedAsOne(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		body, second := strings.Repeat("x", 512<<10), make(gate)
		s := p.serveHedged(t, second.before(reply(503)), second.openedBy(reply(503)), stall(func() {}), replyWith(200, body))
		s.transport.Policy.AttemptTimeout = time.Hour
		retries := s.retries()
		assert.True(t, s.get(t) == answer{200, body})
		assert.Len(t, *retries, 1)
		s.assertNothingLeft(t)
	})
}

func TestTimeoutEndsBothCopies(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		var s *site
		s = p.serveHedged(t, stall(func() {}), stall(func() { s.clock.After(time.Hour) }))
		s.transport.Policy.Budget = time.Hour
		_, err := s.do(s.request(t, http.MethodGet, nil))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, context.Canceled)
		s.assertNothingLeft(t)
	})
}

func TestOnlyPlainReadsAreHedged(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, tt := range []struct {
			method, body, header string
			hedged               bool
		}{
			{"GET", "", "Accept", true}, {"HEAD", "", "Accept", true},
			{"GET", "query", "Accept", false}, {"GET", "", "Upgrade", false},
			{"POST", "", "Idempotency-Key", false}, {"PUT", "", "Accept", false}, {"DELETE", "", "Accept", false},
		} {
			s := p.serveHedged(t, reply(200))
			req := s.request(t, tt.method, strings.NewReader(tt.body))
			req.Header.Set(tt.header, "x")
			_, _ = s.do(req) // HTTP/2 refuses an Upgrade
			assert.Equal(t, tt.hedged, s.transport.Hedger.Stats().Calls > 0, tt)
		}
	})
}

func TestLoserThatAnswersAnywayIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, quick := newOneShot("slow"), newOneShot("quick")
		var copies atomic.Int32
		client := &http.Client{Transport: &retryhttp.Transport{
			Hedger: &retryhedge.Hedger{After: time.Second},
			Base: stub(func(*http.Request) (*http.Response, error) {
				if copies.Add(1) == 2 {
					return &http.Response{StatusCode: http.StatusOK, Body: quick}, nil
				}
				time.Sleep(time.Minute)
				return &http.Response{StatusCode: http.StatusOK, Body: slow}, nil
			}),
		}}
		resp, err := client.Get("http://service.test")
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, []int32{1, 0}, []int32{slow.closes.Load(), quick.closes.Load()})
	})
}

//nolint:bodyclose // the transport closes them
func TestHedgedAttemptKeepsTheLongestRetryAfter(t *testing.T) {
	refusal := func(seconds string) func() (*http.Response, error) {
		return func() (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {seconds}}}, nil
		}
	}
	broken := func() (*http.Response, error) { return nil, io.ErrUnexpectedEOF }
	hinted := func() (*http.Response, error) { return nil, retry.WithRetryAfter(io.ErrUnexpectedEOF, 30*time.Second) }
	for name, copies := range map[string][2]func() (*http.Response, error){
		"after a break":        {broken, refusal("30")},
		"before a break":       {refusal("30"), broken},
		"after a shorter one":  {refusal("2"), refusal("30")},
		"before a shorter one": {refusal("30"), refusal("2")},
		"in an error":          {refusal("2"), hinted},
		"before a timeout":     {refusal("30"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var sends atomic.Int32
				var waits []time.Duration
				s := site{Server: &httptest.Server{URL: "http://service.test"}, client: &http.Client{Transport: &retryhttp.Transport{
					Policy: retry.Policy{AttemptTimeout: time.Minute, Jitter: retry.NoJitter(), OnRetry: func(_ context.Context, _ retry.Attempt, wait time.Duration) {
						waits = append(waits, wait)
					}},
					Hedger: &retryhedge.Hedger{After: time.Second},
					Base: stub(func(req *http.Request) (*http.Response, error) {
						n := sends.Add(1)
						if n > 2 {
							return &http.Response{StatusCode: http.StatusOK}, nil
						}
						if time.Sleep(2 * time.Second); copies[n-1] == nil {
							<-req.Context().Done()
							return nil, req.Context().Err()
						}
						return copies[n-1]()
					}),
				}}}
				assert.Equal(t, http.StatusOK, s.get(t).status)
				assert.Equal(t, []time.Duration{30 * time.Second}, waits)
			})
		})
	}
}

func TestInvalidHedgerRunsNoHook(t *testing.T) {
	for _, h := range []*retryhedge.Hedger{{Extra: 2}, {Extra: -1}, {Extra: math.NaN()}, {After: -1}} {
		s := protocol(1).serve(t, reply(200))
		s.transport.Hedger = h
		s.transport.Policy.AfterAttempt = func(context.Context, retry.Attempt) { t.Error("AfterAttempt ran") }
		giveUps := s.giveUps()
		_, err := s.do(s.request(t, http.MethodGet, nil))
		require.ErrorIs(t, err, retry.ErrInvalidPolicy)
		require.ErrorContains(t, err, "Hedger.")
		assert.Empty(t, *giveUps)
	}
}
