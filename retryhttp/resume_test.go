package retryhttp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

const size = 5000

var (
	content = func() string {
		random := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(random)
		return string(random)
	}()
	file = serveFile(content, "ETag", v1)
)

const (
	v1, v2             = `"v1"`, `"v2"`
	lastYear, lastWeek = "Sat, 06 Nov 1993 08:49:00 GMT", "Sun, 30 Oct 1994 08:49:00 GMT"
)

// serveFile is net/http's own server of ranges, with pairs of headers.
func serveFile(content string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		modified, _ := http.ParseTime(w.Header().Get("Last-Modified"))
		http.ServeContent(w, r, "", modified, strings.NewReader(content))
	}
}

// ignoring hides a header of the request from next.
func ignoring(header string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { r.Header.Del(header); next(w, r) }
}

// part answers with these bytes of content, whatever was asked for.
func part(start, end int, total string, headers ...string) http.HandlerFunc {
	return replyWith(206, content[start:end], append(headers, "Content-Range", fmt.Sprintf("bytes %d-%d/%s", start, end-1, total))...)
}

// chunked answers with no length.
func chunked(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", v1)
		w.WriteHeader(http.StatusOK)
		_ = http.NewResponseController(w).Flush()
		_, _ = io.WriteString(w, body)
	}
}

func (p protocol) serveResuming(t *testing.T, handlers ...http.HandlerFunc) *site {
	s := p.serve(t, handlers...)
	s.transport.Resume = true
	return s
}

func TestBrokenBodyIsResumed(t *testing.T) {
	broken := cutAfter(1000, file)
	dated := serveFile(content, "Last-Modified", lastYear)
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			handlers handlers
			ranges   []string // of the continuations
			retries  int
		}{
			"no break":                  {handlers{file}, nil, 0},
			"more breaks than attempts": {append(slices.Repeat(handlers{broken}, 4), file), []string{"1000-", "2000-", "3000-", "4000-"}, 4},
			"before the first byte":     {handlers{cutAfter(0, file), file}, []string{"0-"}, 1},
			"after the last byte":       {handlers{cutAfter(size, file)}, nil, 0},
			"a 503 in between":          {handlers{broken, reply(503), file}, []string{"1000-", "1000-"}, 2},
			"by date":                   {handlers{cutAfter(1000, dated), dated}, []string{"1000-"}, 1},
			"a 206 without the date":    {handlers{cutAfter(1000, dated), part(1000, size, "5000")}, []string{"1000-"}, 1},
			"Range is ignored":          {handlers{broken, ignoring("Range", file)}, []string{"1000-"}, 1},
			"and the skipping breaks":   {handlers{broken, cutAfter(500, ignoring("Range", file)), file}, []string{"1000-", "1000-"}, 2},
			"an overlap":                {handlers{broken, part(992, size, "5000", "ETag", v1)}, []string{"1000-"}, 1},
			"short ranges": {handlers{broken, part(1000, 1001, "5000", "ETag", v1), part(1001, 3000, "*", "ETag", v1), file},
				[]string{"1000-", "1001-", "3000-"}, 1},
			"no length":                     {handlers{cutAfter(1000, chunked(content)), file}, []string{"1000-"}, 1},
			"no length, nor ranges":         {handlers{cutAfter(1000, chunked(content)), chunked(content)}, []string{"1000-"}, 1},
			"no length, after the end: 416": {handlers{cutAfter(size, chunked(content)), file}, []string{"5000-"}, 1},
			"no length, after the end: 200": {handlers{cutAfter(size, chunked(content)), chunked(content)}, []string{"5000-"}, 1},
			"no length, never a total": {handlers{cutAfter(1000, chunked(content)), part(1000, size, "*", "ETag", v1), file},
				[]string{"1000-", "5000-"}, 1},
			"no length, after the end: a length, then 416": {handlers{cutAfter(size, chunked(content)), cutAfter(10, ignoring("Range", file)), file},
				[]string{"5000-", "5000-"}, 2},
			"a length, and then none": {handlers{broken, chunked(content)}, []string{"1000-"}, 1},
		} {
			t.Run(name, func(t *testing.T) {
				s := p.serveResuming(t, tt.handlers...)
				var ranges []string
				s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
					if asked, ok := strings.CutPrefix(req.Header.Get("Range"), "bytes="); ok {
						ranges = append(ranges, asked)
						assert.Contains(t, []string{v1, lastYear}, req.Header.Get("If-Range"))
					}
					return s.base.RoundTrip(req)
				})
				retries, successes, checks := s.retries(), 0, 0
				s.transport.Policy.OnSuccess = func(context.Context, retry.Attempt) { successes++ }
				s.transport.Check = func(*http.Response) error { checks++; return nil }

				assert.True(t, s.get(t) == answer{200, content})
				assert.Equal(t, tt.ranges, ranges)
				assert.Len(t, *retries, tt.retries)
				assert.Equal(t, []int{1, 1}, []int{successes, checks})
				s.assertNothingLeft(t)
			})
		}
	})
}

func TestTwoVersionsAreNeverJoined(t *testing.T) {
	other := strings.Repeat("x", size)
	broken, brokenDated := cutAfter(1000, file), cutAfter(1000, serveFile(content, "Last-Modified", lastYear))
	brokenChunked := cutAfter(1000, chunked(content))
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, answers := range map[string]handlers{
			"replaced":                       {broken, serveFile(other, "ETag", v2)},
			"If-Range is ignored":            {broken, ignoring("If-Range", serveFile(other, "ETag", v2))},
			"the ETag has gone":              {broken, ignoring("If-Range", serveFile(other))},
			"the ETag has turned weak":       {broken, serveFile(other, "ETag", "W/"+v1)},
			"a later date":                   {brokenDated, serveFile(other, "Last-Modified", lastWeek)},
			"a later date in a 206":          {brokenDated, part(1000, size, "5000", "Last-Modified", lastWeek)},
			"a 200 without the date":         {brokenDated, serveFile(other)},
			"another length":                 {broken, serveFile(other+"x", "ETag", v1)},
			"another length in a 200":        {broken, ignoring("Range", serveFile(other+"x", "ETag", v1))},
			"another encoding":               {broken, part(1000, size, "5000", "ETag", v1, "Content-Encoding", "br")},
			"a range past the end":           {broken, replyWith(206, other, "ETag", v1, "Content-Range", "bytes 1000-5999/*")},
			"a gap":                          {broken, part(1001, size, "5000", "ETag", v1)},
			"nothing new":                    {broken, part(0, 1000, "5000", "ETag", v1)},
			"no Content-Range":               {broken, replyWith(206, other, "ETag", v1)},
			"a range that is not its length": {broken, replyWith(206, "x", "ETag", v1, "Content-Range", "bytes 1000-4999/5000")},
			"416 before the end":             {broken, serveFile(other[:1000], "ETag", v1)},
			"416 with a lower total":         {brokenChunked, serveFile(other[:999], "ETag", v1)},
			"416 with no total":              {brokenChunked, reply(416)},
			"416 of another version":         {brokenChunked, reply(416, "ETag", v2, "Content-Range", "bytes */1000")},
			"shorter than was delivered":     {brokenChunked, chunked(other[:500])},
			"moved":                          {broken, reply(302, "Location", "/new")},
			"412":                            {broken, reply(412)},
		} {
			t.Run(name, func(t *testing.T) {
				s := p.serveResuming(t, answers...)
				got, err := s.do(s.request(t, http.MethodGet, nil))
				require.ErrorIs(t, err, retryhttp.ErrChanged)
				assert.True(t, got.body == content[:1000], "%d bytes", len(got.body))
				assert.EqualValues(t, 2, s.requests.Load())
				assert.Equal(t, retry.ClassTransient, retry.Classify(err))
				s.assertNothingLeft(t)
			})
		}
	})
}

func TestBreakIsReturnedWithoutAStrongValidator(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for text, headers := range map[string][]string{
			"no ETag or Last-Modified": nil,
			"weak":                     {"ETag", "W/" + v1, "Last-Modified", lastYear},
			"malformed":                {"ETag", "v1"},
			"no Date later":            {"Last-Modified", lastYear, "Date", lastYear},
		} {
			s := p.serveResuming(t, cutAfter(1000, serveFile(content, headers...)))
			_, err := s.do(s.request(t, http.MethodGet, nil))
			require.ErrorContains(t, err, text)
			assert.Equal(t, p == 1, errors.Is(err, io.ErrUnexpectedEOF))
			assert.EqualValues(t, 1, s.requests.Load())
			s.assertNothingLeft(t)
		}
	})
}

func TestOutageEndsByThePolicysLimits(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			then     http.HandlerFunc
			budget   time.Duration
			reason   retry.Reason
			attempts int
		}{
			"headers, then a break": {cutAfter(0, file), 0, retry.ReasonAttempts, 3},
			"only what is skipped":  {cutAfter(1000, ignoring("Range", file)), 0, retry.ReasonAttempts, 3},
			"hang-ups":              {hangUp, 0, retry.ReasonAttempts, 3},
			"a budget":              {reply(503), 2 * time.Second, retry.ReasonBudget, 2},
			"a 404":                 {reply(404), 0, retry.ReasonPermanent, 2},
			"a long hint":           {reply(429, "Retry-After", "3600"), 0, retry.ReasonRetryAfter, 2},
		} {
			s := p.serveResuming(t, cutAfter(1000, file), tt.then)
			s.transport.Policy.Budget = tt.budget
			giveUps := s.giveUps()
			_, err := s.do(s.request(t, http.MethodGet, nil))
			require.ErrorContains(t, err, "at byte 1000", name)
			require.NotErrorIs(t, err, io.EOF, "%s: it would pass for the end of the body", name)
			require.Len(t, *giveUps, 1, name)
			assert.Equal(t, tt.reason, (*giveUps)[0].Reason, name)
			assert.Equal(t, tt.attempts, (*giveUps)[0].Attempts, name)
			s.assertNothingLeft(t)
		}
	})
}

func TestBudgetCutsAContinuationThatSendsOnlyHeaders(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serveResuming(t, cutAfter(1000, file), stallAfter(0, file))
		s.transport.Policy.Budget = time.Hour
		s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
			resp, err := s.base.RoundTrip(req)
			if s.requests.Load() == 2 {
				go s.clock.After(time.Hour)
			}
			return resp, err
		})
		_, err := s.do(s.request(t, http.MethodGet, nil))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.True(t, os.IsTimeout(err))
		s.assertNothingLeft(t)
	})
}

// afterReads gives a byte at a time, and calls f after so many.
type afterReads struct {
	io.ReadCloser
	left int
	f    func()
}

func (b *afterReads) Read(p []byte) (int, error) {
	if b.left == 0 {
		b.f()
	}
	b.left--
	return b.ReadCloser.Read(p[:1])
}

func TestSkippingIsLimitedByBudgetAndNotByAttemptTimeout(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, tt := range []struct {
			then     http.HandlerFunc
			skipping time.Duration
			want     error
		}{
			{ignoring("Range", file), 2 * time.Minute, nil},
			{stallAfter(500, ignoring("Range", file)), 2 * time.Hour, context.DeadlineExceeded},
		} {
			s := p.serveResuming(t, cutAfter(1000, file), tt.then)
			s.transport.Policy.AttemptTimeout, s.transport.Policy.Budget = time.Minute, time.Hour
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				resp, err := s.base.RoundTrip(req)
				if err == nil && s.requests.Load() == 2 {
					resp.Body = &afterReads{resp.Body, 100, func() { s.clock.After(tt.skipping) }}
				}
				return resp, err
			})
			_, err := s.do(s.request(t, http.MethodGet, nil))
			require.ErrorIs(t, err, tt.want)
			assert.EqualValues(t, 2, s.requests.Load())
			s.assertNothingLeft(t)
		}
	})
}

func TestEachOutageHasItsOwnBudgetAndGivesBackItsTokens(t *testing.T) {
	s := protocol(1).serveResuming(t, cutAfter(500, file))
	throttle := retry.NewThrottle(1, 0)
	s.transport.Policy.Budget, s.transport.Policy.Throttle = 2*time.Second, throttle
	assert.True(t, s.get(t) == answer{200, content})
	assert.Equal(t, 9*time.Second, s.clock.Elapsed())
	assert.EqualValues(t, 1, throttle.Tokens())
}

func TestStallIsABreak(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serveResuming(t, stallAfter(1000, file), stall(func() {}), stallAfter(0, file), file)
		s.transport.StallTimeout, s.transport.Policy.MaxAttempts = 50*time.Millisecond, 100 // a busy machine adds stalls of its own
		retries := s.retries()
		assert.True(t, s.get(t) == answer{200, content})
		require.GreaterOrEqual(t, len(*retries), 3)
		for _, failed := range *retries {
			require.ErrorContains(t, failed.Err, "stalled for 50ms")
		}
		s.assertNothingLeft(t)
	})
}

func TestContinuationsLeaveASilentConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serveResuming(t, stallAfter(1000, file), file)
		s.transport.StallTimeout, s.transport.Policy.MaxAttempts = 50*time.Millisecond, 100
		deaf := s.silenceable()
		resp, err := s.client.Get(s.URL)
		require.NoError(t, err)
		defer resp.Body.Close()
		deaf.Store(true)
		got, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.True(t, string(got) == content)
	})
}

func TestCallersOwnRangeIsResumedWithinItself(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for asked, want := range map[string]string{"100-2999": content[100:3000], "2000-": content[2000:], "-1500": content[3500:]} {
			for _, then := range (handlers{file, ignoring("Range", file), part(0, size, "5000", "ETag", v1)}) {
				s := p.serveResuming(t, cutAfter(1000, file), then)
				req := s.request(t, http.MethodGet, nil)
				req.Header.Set("Range", "bytes="+asked)
				got, err := s.do(req)
				require.NoError(t, err, asked)
				assert.True(t, got == answer{206, want}, asked)
				assert.Equal(t, http.Header{"Range": {"bytes=" + asked}}, req.Header, "the request is not changed")
				s.assertNothingLeft(t)
			}
		}
	})
}

func TestOnlyTheBodyOfAPlainGetIsResumed(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			method, ranges string
			handler        http.HandlerFunc
		}{
			"several ranges": {"GET", "bytes=0-999,2000-3999", file},
			"a POST":         {"POST", "", file},
			"a 404":          {"GET", "", replyWith(404, content, "ETag", v1)},
		} {
			s := p.serveResuming(t, cutAfter(1000, tt.handler))
			req := s.request(t, tt.method, nil)
			req.Header.Set("Range", tt.ranges)
			_, err := s.do(req)
			require.Error(t, err, name)
			assert.EqualValues(t, 1, s.requests.Load(), name)
		}
	})
}

func TestResumeAndGzip(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(z, content)
	require.NoError(t, z.Close())
	negotiate := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept-Encoding") == "gzip" {
			serveFile(zipped.String(), "ETag", v1, "Content-Encoding", "gzip")(w, r)
		} else {
			file(w, r)
		}
	}
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for accept, want := range map[string]string{"": content, "gzip": zipped.String()} {
			s := p.serveResuming(t, cutAfter(1000, negotiate), negotiate)
			req := s.request(t, http.MethodGet, nil)
			if accept != "" {
				req.Header.Set("Accept-Encoding", accept)
			}
			got, err := s.do(req)
			require.NoError(t, err)
			assert.True(t, got.body == want, accept)
		}

		s := p.serveResuming(t, cutAfter(1000, negotiate), negotiate)
		s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Del("Accept-Encoding")
			return s.base.RoundTrip(req)
		})
		_, err := s.do(s.request(t, http.MethodGet, nil))
		require.ErrorContains(t, err, "cannot resume: Base has decompressed the body")
	})
}

func TestResumeFollowsARedirect(t *testing.T) {
	moved := func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { assert.Equal(t, "/moved", r.URL.Path); next(w, r) }
	}
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serveResuming(t, reply(303, "Location", "/moved"), moved(cutAfter(1000, file)), moved(file))
		assert.True(t, s.get(t) == answer{200, content})

		s = p.serveResuming(t, reply(303, "Location", "/moved"), cutAfter(1000, file), serveFile(content, "ETag", v2))
		err := s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, nil) })
		require.ErrorIs(t, err, retryhttp.ErrChanged)
		require.ErrorIs(t, err, retry.ErrOutcomeUnknown, "starting again would repeat the POST")
	})
}

func TestResumedBodyIsAProperReader(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, want := range []string{"", content} {
			whole := serveFile(want, "ETag", v1)
			s := p.serveResuming(t, cutAfter(700, whole))
			s.transport.Check = func(resp *http.Response) error { _, _ = io.ReadAll(resp.Body); return nil }
			resp, err := s.client.Get(s.URL)
			require.NoError(t, err)
			require.NoError(t, iotest.TestReader(resp.Body, []byte(want)))
			require.NoError(t, resp.Body.Close())
		}
	})
}

func TestUnbrokenBodyKeepsItsTrailersAndConnection(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serveResuming(t, file, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Digest")
			part(0, 10, "5000", "ETag", v1)(w, r)
			w.Header().Set("Digest", "sum")
		})
		s.transport.StallTimeout = time.Hour
		s.get(t)
		resp, err := s.client.Get(s.URL)
		require.NoError(t, err)
		_, err = io.ReadAll(resp.Body)
		require.NoError(t, errors.Join(err, resp.Body.Close()))
		assert.Equal(t, "sum", resp.Trailer.Get("Digest"))
		assert.EqualValues(t, 1, s.opened.Load())
	})
}

func TestDownloadCanBeEndedAtAnyStage(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, how := range []string{"Close", "cancel"} {
			for _, stage := range []string{"reading", "waiting", "asking"} {
				t.Run(how+" while "+stage, func(t *testing.T) {
					reached := make(chan struct{}, 1)
					reach := func() { reached <- struct{}{} }
					first := cutAfter(1000, file)
					if stage == "reading" {
						first = stallAfter(1000, file)
						reach()
					}
					s := p.serveResuming(t, first, stall(reach))
					if stage == "waiting" {
						s.transport.Policy = retry.Policy{Backoff: retry.Fixed(time.Hour), OnRetry: func(context.Context, retry.Attempt, time.Duration) { reach() }}
					}
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					resp, err := s.client.Do(s.request(t, http.MethodGet, nil).WithContext(ctx)) //nolint:bodyclose // it is, twice
					require.NoError(t, err)
					defer resp.Body.Close()
					go func() {
						if <-reached; how == "Close" {
							resp.Body.Close()
						} else {
							cancel()
						}
					}()
					_, err = io.ReadAll(resp.Body)
					require.Error(t, err)
					assert.True(t, errors.Is(err, context.Canceled) || how == "Close" && errors.Is(err, http.ErrBodyReadAfterClose), err)
					s.assertNothingLeft(t)
				})
			}
		}
	})
}

// Whatever a continuation claims, the caller gets a start of the content, and all of it or an error.
func FuzzContentRange(f *testing.F) {
	for _, seed := range []string{
		"bytes 1000-4999/5000", "Bytes  992-4999/*", "bytes 1000-1000/5000", "bytes 1001-4999/5000", "bytes */1000", "bytes */*",
		"bytes 4999-1000/5000", "bytes 1000-5000/5000", "bytes -1-4999/5000", "bytes +1000-4999/5000", "items 1000-4999/5000",
		"bytes 0-9223372036854775807/*", "bytes 1000-4999/99999999999999999999", "bytes", "",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, contentRange string, lengthKnown bool) {
		// The server is truthful in one thing: its bytes start at the first number in the header.
		digits, _, _ := strings.Cut(strings.TrimLeftFunc(contentRange, func(r rune) bool { return r < '0' || r > '9' }), "-")
		start, _ := strconv.Atoi(digits)
		client := &http.Client{Transport: &retryhttp.Transport{
			Resume: true,
			Policy: retry.Policy{Backoff: retry.Fixed(0)},
			Base: stub(func(req *http.Request) (*http.Response, error) {
				resp := &http.Response{StatusCode: 206, ContentLength: -1, Header: http.Header{"Etag": {v1}, "Content-Range": {contentRange}}}
				body := io.Reader(strings.NewReader(content[min(start, size):]))
				if req.Header.Get("Range") == "" {
					resp.StatusCode, body = 200, io.MultiReader(strings.NewReader(content[:1000]), iotest.ErrReader(io.ErrUnexpectedEOF))
					if lengthKnown {
						resp.ContentLength = size
					}
				}
				resp.Body = io.NopCloser(body)
				return resp, nil
			}),
		}}
		resp, err := client.Get("http://service.test")
		require.NoError(t, err)
		defer resp.Body.Close()
		got, err := io.ReadAll(resp.Body)
		require.True(t, strings.HasPrefix(content, string(got)))
		require.True(t, err != nil || !lengthKnown || len(got) == size)
	})
}

func TestContinuationThatRunsOverIsAnError(t *testing.T) {
	wholeAsRange := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", v1)
		w.Header().Set("Content-Range", "bytes 1000-4999/5000")
		w.WriteHeader(http.StatusPartialContent)
		_ = http.NewResponseController(w).Flush()
		_, _ = io.WriteString(w, content)
	}
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for _, tooLong := range (handlers{chunked(content + "more"), wholeAsRange}) {
			s := p.serveResuming(t, cutAfter(1000, file), tooLong)
			_, err := s.do(s.request(t, http.MethodGet, nil))
			require.ErrorIs(t, err, retryhttp.ErrChanged)
			s.assertNothingLeft(t)
		}
	})
}

func TestHangUpIsNoEndOfABodyThatBeganChunked(t *testing.T) {
	untilClose := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", v1)
		w.Header().Set("Transfer-Encoding", "identity")
		_, _ = io.WriteString(w, content[:3000])
		_ = http.NewResponseController(w).Flush()
	}
	s := protocol(1).serveResuming(t, cutAfter(1000, chunked(content)), untilClose, file)
	assert.True(t, s.get(t) == answer{200, content})
}

func TestETagThatIsOnlyATimeCountsOnceThatSecondHasPassed(t *testing.T) {
	modified := time.Unix(0x6543210f, 0).UTC()
	for name, tt := range map[string]struct {
		etag    string
		age     time.Duration
		resumed bool
	}{
		"nginx's, within the second": {`"6543210f-1388"`, 0, false},
		"in capitals":                {`"6543210F-1388"`, 0, false},
		"from the future":            {`"6543210f-1388"`, -time.Hour, false},
		"nginx's, a second later":    {`"6543210f-1388"`, time.Second, true},
		"any other":                  {`"1388-6543210f"`, 0, true},
	} {
		file := serveFile(content, "ETag", tt.etag, "Last-Modified", modified.Format(http.TimeFormat), "Date", modified.Add(tt.age).Format(http.TimeFormat))
		s := protocol(1).serveResuming(t, cutAfter(1000, file), file)
		_, err := s.do(s.request(t, http.MethodGet, nil))
		assert.Equal(t, tt.resumed, err == nil, "%s: %v", name, err)
		assert.Equal(t, tt.resumed, s.requests.Load() == 2, name)
	}
}

func TestOutageIsNotHealthyHoweverLongItsAttemptsTake(t *testing.T) {
	for name, fail := range map[string]func(*http.Request) (*http.Response, error){
		"no headers": func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		},
		"a slow 504": func(*http.Request) (*http.Response, error) {
			time.Sleep(30 * time.Second)
			return &http.Response{StatusCode: http.StatusGatewayTimeout}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				requests := 0
				s := site{Server: &httptest.Server{URL: "http://service.test"}, client: &http.Client{Transport: &retryhttp.Transport{
					Policy: retry.Policy{MaxAttempts: 3, ResetAfter: time.Second},
					Resume: true, StallTimeout: time.Minute,
					Base: stub(func(req *http.Request) (*http.Response, error) {
						if requests++; requests > 1 {
							require.Less(t, requests, 10)
							return fail(req)
						}
						silent, _ := io.Pipe()
						return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Etag": {v1}}, ContentLength: size, Body: silent}, nil
					}),
				}}}
				_, err := s.do(s.request(t, http.MethodGet, nil))
				require.ErrorContains(t, err, "attempts exhausted")
				assert.Equal(t, 3, requests)
			})
		})
	}
}

func TestDownloadReturnsItsBreakAfterShutdown(t *testing.T) {
	shutdown := make(gate)
	s := protocol(1).serveResuming(t, shutdown.openedBy(cutAfter(1000, file)), file)
	s.transport.Policy.Shutdown = shutdown
	got, err := s.do(s.request(t, http.MethodGet, nil))
	var e *retry.Error
	require.ErrorAs(t, err, &e)
	assert.Equal(t, retry.ReasonShutdown, e.Reason)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Len(t, got.body, 1000)
	assert.EqualValues(t, 1, s.requests.Load())
}
