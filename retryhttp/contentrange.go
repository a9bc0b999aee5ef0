package retryhttp

import (
	"math"
	"net/http"
	"strconv"
	"strings"
)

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
