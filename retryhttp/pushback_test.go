package retryhttp_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

func withPushback(next http.HandlerFunc) http.HandlerFunc { return retryhttp.Pushback(next).ServeHTTP }

// relay is a service that asks next, and answers 502 unless that says 200.
func relay(next *site) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, next.URL, nil)
		if got, err := next.do(req); err != nil || got.status != http.StatusOK {
			w.WriteHeader(http.StatusBadGateway)
		}
	}
}

// chain puts two services before last. With the front's client, three loops of 5 attempts lead to it.
func (p protocol) chain(t *testing.T, wrap func(http.HandlerFunc) http.HandlerFunc, last *site) (front *site) {
	middle := p.serve(t, wrap(relay(last)))
	front = p.serve(t, wrap(relay(middle)))
	for _, s := range []*site{front, middle, last} {
		s.transport.Policy.MaxAttempts = 5
	}
	return front
}

func TestOnlyTheServiceNearestAFaultRetries(t *testing.T) {
	without := func(h http.HandlerFunc) http.HandlerFunc { return h }
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			wrap     func(http.HandlerFunc) http.HandlerFunc
			last     handlers
			status   int
			requests int32
		}{
			"an outage without it": {without, handlers{reply(503)}, 502, 125},
			"an outage":            {withPushback, handlers{reply(503)}, 502, 5},
			"a blip":               {withPushback, handlers{reply(503), reply(503), reply(200)}, 200, 3},
		} {
			last := p.serve(t, tt.last...)
			assert.Equal(t, tt.status, p.chain(t, tt.wrap, last).get(t).status, name)
			assert.Equal(t, tt.requests, last.requests.Load(), name)
		}
	})
}

func TestPatientCallerComesBackAfterPushback(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		down := reply(503)
		last := p.serve(t, down, down, down, down, down, reply(200))
		front := p.chain(t, withPushback, last)
		front.transport.Policy = retry.Unattended()
		front.transport.Policy.Clock, front.transport.Policy.Jitter = front.clock, retry.NoJitter()
		retries := front.retries()

		assert.Equal(t, 200, front.get(t).status)
		assert.Equal(t, []time.Duration{5 * time.Minute}, front.clock.Waits())
		assert.ErrorContains(t, (*retries)[0].Err, "the server said not to retry")
	})
}

func TestLoopsAroundTheClientGiveUpOnPushbackToo(t *testing.T) {
	s := protocol(1).serve(t, reply(503, "X-Should-Retry", "false"))
	var e *retry.Error
	require.ErrorAs(t, s.insideDo(t, func() *http.Request { return s.request(t, http.MethodGet, nil) }), &e)
	assert.Equal(t, retry.ReasonRetryAfter, e.Reason)
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestWhichGiveUpsArePassedOn(t *testing.T) {
	down := errors.New("down")
	once, twice := retry.Policy{MaxAttempts: 1}, retry.Policy{MaxAttempts: 2}
	closed := make(gate)
	closed.open()
	empty := retry.NewThrottle(1, 0)
	_ = retry.Policy{Throttle: empty, Backoff: retry.Fixed(0)}.Do(t.Context(), func(context.Context) error { return down })

	for name, tt := range map[string]struct {
		policy retry.Policy
		err    error
		cancel bool
		answer http.HandlerFunc
		want   string
	}{
		"attempts exhausted":     {twice, down, false, reply(500), "false"},
		"under a 429":            {twice, down, false, reply(429), "false"},
		"one attempt, hinted":    {once, retry.WithRetryAfter(down, time.Second), false, reply(503), "false"},
		"one attempt, throttled": {retry.Policy{Throttle: empty}, down, false, reply(503), "false"},
		"an unknown outcome":     {once, retry.ErrOutcomeUnknown, false, reply(500), "false"},
		"the handler's own word": {twice, down, false, reply(500, "X-Should-Retry", "true"), "true"},
		"no give-up":             {twice, nil, false, reply(500), ""},
		"a fallback":             {twice, down, false, reply(200), ""},
		"the caller's fault":     {twice, down, false, reply(404), ""},
		"a cache miss":           {twice, fs.ErrNotExist, false, reply(500), ""},
		"one attempt":            {once, down, false, reply(500), ""},
		"polls":                  {retry.Policy{Budget: time.Minute}, retry.ErrNotReady, false, reply(503, "Retry-After", "1"), ""},
		"hinted polls":           {retry.Policy{Budget: time.Minute}, retry.WithRetryAfter(retry.ErrNotReady, time.Second), false, reply(503), ""},
		"a shutdown":             {retry.Policy{Shutdown: closed}, retry.WithRetryAfter(down, time.Second), false, reply(503), ""},
		"an inner shutdown":      {twice, retry.WithRetryAfter(putOff(retry.ReasonShutdown), time.Second), false, reply(503), ""},
		"a cancellation":         {twice, retry.ErrOutcomeUnknown, true, reply(500), ""},
	} {
		s := protocol(1).serve(t, withPushback(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			tt.policy.Clock = retrytest.NewClock()
			_ = tt.policy.Do(ctx, func(context.Context) error {
				if tt.cancel {
					cancel()
				}
				return tt.err
			})
			tt.answer(w, r)
		}))
		resp, err := s.Client().Get(s.URL)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, tt.want, resp.Header.Get("X-Should-Retry"), name)
	}
}

func TestEventsStreamThroughPushback(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		received := make(chan struct{})
		s := p.serve(t, withPushback(func(w http.ResponseWriter, _ *http.Request) {
			_, canHijack := w.(http.Hijacker)
			assert.Equal(t, p == 1, canHijack)
			assert.NotNil(t, w.(interface{ CloseNotify() <-chan bool }).CloseNotify())
			controller := http.NewResponseController(w)
			assert.NoError(t, controller.SetWriteDeadline(time.Now().Add(time.Hour)))

			_, _ = io.WriteString(w, "data: 1\n")
			w.(http.Flusher).Flush()
			<-received
			_, _ = io.Copy(w, newOneShot("data: 2\n"))
			assert.NoError(t, controller.Flush())
			<-received
		}))
		resp, err := s.client.Get(s.URL)
		require.NoError(t, err)
		defer resp.Body.Close()
		events := bufio.NewScanner(resp.Body)
		for _, want := range []string{"data: 1", "data: 2"} {
			require.True(t, events.Scan())
			assert.Equal(t, want, events.Text())
			received <- struct{}{}
		}
	})
}

func TestUpgradeWorksThroughPushback(t *testing.T) {
	s := protocol(1).serve(t, withPushback(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "Upgrade")
		w.Header().Set("Upgrade", "websocket")
		w.WriteHeader(http.StatusSwitchingProtocols)
		conn, buffered, err := w.(http.Hijacker).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			_, _ = io.CopyN(conn, buffered, 4)
		}
	}))
	req := s.request(t, http.MethodGet, nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	resp, err := s.client.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	_, err = io.WriteString(resp.Body.(io.Writer), "ping")
	require.NoError(t, err)
	got, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, "ping", string(got))
}

func TestPushbackLeavesNoUploadBehind(t *testing.T) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	upload, err := form.CreateFormFile("upload", "name")
	require.NoError(t, err)
	_, err = io.WriteString(upload, content)
	require.NoError(t, errors.Join(err, form.Close()))
	req := httptest.NewRequest(http.MethodPost, "/", &body)
	req.Header.Set("Content-Type", form.FormDataContentType())

	var path string
	withPushback(func(_ http.ResponseWriter, r *http.Request) {
		require.NoError(t, r.ParseMultipartForm(0))
		spilled, _, err := r.FormFile("upload")
		require.NoError(t, err)
		path = spilled.(*os.File).Name()
		require.NoError(t, spilled.Close())
	})(httptest.NewRecorder(), req)
	assert.NoFileExists(t, path)
}

func TestPushbackAllocatesLittle(t *testing.T) {
	handler := withPushback(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	w, req := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { handler(w, req) }), 3.0)
}

func TestOuterMiddlewareLearnsTheRoute(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(http.ResponseWriter, *http.Request) {})
	req := httptest.NewRequest(http.MethodGet, "/orders/7", nil)
	retryhttp.Pushback(mux).ServeHTTP(httptest.NewRecorder(), req)
	assert.Equal(t, "GET /orders/{id}", req.Pattern)
}
