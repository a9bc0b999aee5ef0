package retryhttp_test

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

const sent = "Sun, 06 Nov 1994 08:49:00 GMT"

var hints = map[string]time.Duration{
	"30": 30 * time.Second, " 30 ": 30 * time.Second, "007": 7 * time.Second, "1.5": 1500 * time.Millisecond, "3600": time.Hour,

	"Sun, 06 Nov 1994 08:49:37 GMT":  37 * time.Second,
	"Sunday, 06-Nov-94 08:49:37 GMT": 37 * time.Second,
	"Sun Nov  6 08:49:37 1994":       37 * time.Second,
	"Sun, 06 Nov 1994 08:49:37 UTC":  37 * time.Second,
	"Sun, 6 Nov 1994 09:49:37 +0100": 37 * time.Second,
	"Fri, 31 Dec 9999 23:59:59 GMT":  math.MaxInt64,
	"99999999999999999999":           math.MaxInt64,
	"9223372037":                     math.MaxInt64,
	strings.Repeat("9", 400):         math.MaxInt64,
	"Sun, 06 Nov 1994 08:00:00 GMT":  0,
	"Sunday, 06-Nov-94 08:49:37 EST": 0,

	"": 0, "0": 0, "soon": 0, "-5": 0, "+5": 0, "1e3": 0, "0x10": 0, "Inf": 0, "NaN": 0, "1m": 0, "5, 6": 6 * time.Second,
}

func hinted(values ...string) *retryhttp.StatusError {
	return &retryhttp.StatusError{StatusCode: 503, Header: http.Header{"Retry-After": values, "Date": {sent}}}
}

func TestReadingRetryAfter(t *testing.T) {
	for value, want := range hints {
		assert.Equal(t, want, hinted(value).RetryAfter(), "%q", value)
	}
	assert.Equal(t, 9*time.Second, hinted("2", "9", "soon").RetryAfter())
	assert.Zero(t, new(retryhttp.StatusError).RetryAfter())

	undated := hinted(time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
	undated.Header.Del("Date")
	assert.InDelta(t, time.Hour, undated.RetryAfter(), float64(time.Minute))
}

func TestServersHintSetsTheWait(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for value, tt := range map[string]struct {
			status int
			waited time.Duration
		}{
			"30":                            {200, 30 * time.Second},
			"Sun, 06 Nov 1994 08:49:37 GMT": {200, 37 * time.Second},
			"soon":                          {200, time.Second},
			"3600":                          {429, 0},
			"99999999999999999999":          {429, 0},
		} {
			s := p.serve(t, reply(429, "Retry-After", value, "Date", sent), reply(200))
			assert.Equal(t, answer{tt.status, http.StatusText(tt.status)}, s.get(t), value)
			assert.Equal(t, tt.waited, s.clock.Elapsed(), value)
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	for value := range hints {
		f.Add(value, sent)
		f.Add(sent, value)
	}
	f.Fuzz(func(t *testing.T, value, date string) {
		err := hinted(value)
		err.Header.Set("Date", date)
		hint := err.RetryAfter()
		require.GreaterOrEqual(t, hint, time.Duration(0))

		wait, giveUp := retry.Policy{MaxRetryAfter: time.Minute}.Next(retry.Attempt{Number: 1, Err: err})
		require.LessOrEqual(t, wait, time.Minute)
		if date == sent { // so the hint does not move with the clock
			require.Equal(t, hint > time.Minute, giveUp != nil)
			require.True(t, giveUp != nil || wait >= hint)
		}
	})
}

func TestDoNotRetryIsAHintOfFiveMinutes(t *testing.T) {
	err := &retryhttp.StatusError{StatusCode: 503, Header: http.Header{"X-Should-Retry": {"false"}}}
	require.EqualError(t, err, "status 503 Service Unavailable (the server said not to retry)")
	assert.Equal(t, 5*time.Minute, err.RetryAfter())
	assert.Equal(t, retry.ClassOverloaded, retry.Classify(err))
}

func TestProxysReasonPhraseIsEscaped(t *testing.T) {
	s := protocol(1).serve(t)
	s.base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: listen(t, func(c net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(c))
		_, _ = io.WriteString(c, "HTTP/1.1 502 \x1b[2Jno\rgo\xff\u009b é\r\n\r\n")
	})})
	_, err := s.do(s.request(t, http.MethodGet, nil))
	require.ErrorContains(t, err, `\x1b[2Jno\rgo\xff\u009b é`)
}

func TestURLThatBaseQuotesLosesItsSecrets(t *testing.T) {
	const other = "https://SECRET:SECRET@login.test/token?key=SECRET#SECRET"
	for _, failure := range []error{&url.Error{Op: "Post", URL: other, Err: io.EOF}, errors.New("cannot reach " + other)} {
		s := protocol(1).serve(t)
		s.transport.Base = stub(func(*http.Request) (*http.Response, error) { return nil, failure })
		_, err := s.do(s.request(t, http.MethodGet, nil))
		require.ErrorContains(t, err, "https://login.test/token")
		assert.NotContains(t, err.Error(), "SECRET")
	}
}
