package retryhttp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ErrChanged is matched by the error from a resumed body whose server no longer
// offers the rest of the same bytes, usually because the file was replaced. What
// was read so far is of no use. It is transient, so an enclosing loop starts again.
var ErrChanged error = changedError{}

type changedError struct{}

func (changedError) Error() string { return "the resource changed during the download" }

// Retryable makes it transient. A mark would, too, but would overrule classifiers.
func (changedError) Retryable() bool { return true }

func changed(how string) error { return fmt.Errorf("%w: %s", ErrChanged, how) }

// version tells one content of a resource from any other.
type version struct {
	etag     string
	modified time.Time // serves if there is no etag
	encoding string
}

// versionOf fails if resp has no strong validator (RFC 9110, sections 8.8 and 13.1.5).
func versionOf(resp *http.Response) (version, error) {
	v := version{etag: resp.Header.Get("ETag"), encoding: encodingOf(resp)}
	modified, err := http.ParseTime(resp.Header.Get("Last-Modified"))
	switch {
	case resp.Uncompressed:
		return v, errors.New("Base has decompressed the body")
	case v.etag == "" && err != nil:
		return v, errors.New("the response has no ETag or Last-Modified")
	case v.etag == "":
		v.modified = modified
	case len(v.etag) < 2 || !strings.HasPrefix(v.etag, `"`) || !strings.HasSuffix(v.etag, `"`):
		return v, errors.New("the ETag is weak or malformed")
	case err != nil || !strings.HasPrefix(strings.ToLower(v.etag), fmt.Sprintf(`"%x`, modified.Unix())):
		return v, nil // unlike nginx's, it is more than that time and the size
	}
	// A file may change twice within the second that Last-Modified names.
	if date, err := http.ParseTime(resp.Header.Get("Date")); err != nil || date.Sub(modified) < time.Second {
		return v, errors.New("the response has no Date later than its Last-Modified, and no ETag that says more")
	}
	return v, nil
}

func encodingOf(resp *http.Response) string {
	encoding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ", "))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// verify returns ErrChanged unless resp, a 200 or 206, is of this version. It
// does not trust the server to have heeded If-Range.
func (v version) verify(resp *http.Response) error {
	if resp.Uncompressed || encodingOf(resp) != v.encoding {
		return changed("its Content-Encoding differs")
	}
	if v.etag != "" {
		if resp.Header.Get("ETag") != v.etag {
			return changed("its ETag differs")
		}
		return nil
	}
	date := resp.Header.Get("Last-Modified")
	if date == "" && resp.StatusCode == http.StatusPartialContent {
		return nil // RFC 9110, section 15.3.7, has it left out
	}
	if modified, err := http.ParseTime(date); err != nil || !modified.Equal(v.modified) {
		return changed("its Last-Modified differs")
	}
	return nil
}

// unknown stands for a position that the server has not told. It lies past all others.
const unknown = math.MaxInt64

// span is the part of a resource that a response holds: from start up to, but
// without, end. Both end and total may be unknown.
type span struct{ start, end, total int64 }

// spanOf returns the span of a 200, or of a 206 with one range that agrees with its length.
func spanOf(resp *http.Response) (span, bool) {
	switch resp.StatusCode {
	case http.StatusOK:
		// A Base that builds its own responses may leave the length at 0.
		if resp.ContentLength < 0 || resp.ContentLength == 0 && resp.Header.Get("Content-Length") == "" {
			return span{0, unknown, unknown}, true
		}
		return span{0, resp.ContentLength, resp.ContentLength}, true
	case http.StatusPartialContent:
		s, ok := parseContentRange(resp.Header.Get("Content-Range"))
		return s, ok && s.end > s.start && (resp.ContentLength <= 0 || resp.ContentLength == s.end-s.start)
	}
	return span{}, false
}

// parseContentRange reads "bytes 0-9/100", "bytes 0-9/*", and the "bytes */100"
// of a 416, which gives an empty span (RFC 9110, section 14.4).
func parseContentRange(value string) (s span, ok bool) {
	unit, rest, _ := strings.Cut(strings.TrimSpace(value), " ")
	part, total, _ := strings.Cut(strings.TrimSpace(rest), "/")
	if !strings.EqualFold(unit, "bytes") {
		return span{}, false
	}
	s.total, ok = parsePosition(total)
	if part == "*" {
		return s, ok
	}
	if total == "*" {
		s.total, ok = unknown, true
	}
	first, last, _ := strings.Cut(part, "-")
	start, startOK := parsePosition(first)
	final, finalOK := parsePosition(last)
	s.start, s.end = start, final+1
	return s, ok && startOK && finalOK && start <= final && final < s.total
}

// parsePosition reads digits alone, and leaves room to add to the result.
func parsePosition(digits string) (int64, bool) {
	n, err := strconv.ParseUint(digits, 10, 62)
	return int64(n), err == nil
}

func (d *download) rangeRequest() *http.Request {
	req := d.x.req.Clone(d.x.req.Context())
	if req.Header == nil {
		req.Header = http.Header{}
	}
	var last string
	if d.end != d.total {
		last = strconv.FormatInt(d.end-1, 10)
	}
	req.Header.Set("Range", fmt.Sprintf("bytes=%d-%s", d.next, last))
	req.Header.Set("If-Range", cmp.Or(d.version.etag, d.version.modified.UTC().Format(http.TimeFormat)))
	return req
}

// verify returns the span of resp, if that carries on from what has been read.
func (d *download) verify(resp *http.Response) (span, error) {
	switch status := resp.StatusCode; {
	case status == http.StatusRequestedRangeNotSatisfiable:
		return d.verifyEnd(resp)
	case status == http.StatusPreconditionFailed: // of the caller's own If-Match, which held at first
		return span{}, changed("its precondition no longer holds")
	case status >= 400:
		return span{}, statusError(resp)
	case status != http.StatusOK && status != http.StatusPartialContent:
		return span{}, changed(fmt.Sprintf("the server now answers with status %d", status))
	}
	if err := d.version.verify(resp); err != nil {
		return span{}, err
	}
	got, ok := spanOf(resp)
	switch {
	case !ok:
		return got, changed("the server sent no usable Content-Range")
	case got.total != unknown && d.total != unknown && got.total != d.total,
		got.end != unknown && got.end > d.total, got.total < d.next, d.end != unknown && got.total < d.end:
		return got, changed("its length differs")
	case got.start > d.next, got.end <= d.next && got.total != d.next:
		return got, changed(fmt.Sprintf("the server sent bytes %d-%d instead", got.start, got.end-1))
	}
	return got, nil
}

// verifyEnd reads a 416, which is what a body of unknown length gets if it broke after its last byte.
func (d *download) verifyEnd(resp *http.Response) (span, error) {
	got, ok := parseContentRange(resp.Header.Get("Content-Range"))
	if !ok || got.total != d.next || d.end != unknown && d.end != d.next {
		return got, changed("the server has no such range")
	}
	if etag := resp.Header.Get("ETag"); etag != "" && d.version.etag != "" && etag != d.version.etag {
		return got, changed("its ETag differs")
	}
	return span{d.next, d.next, d.next}, nil
}
