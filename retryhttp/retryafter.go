package retryhttp

import (
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// retryAfter reads the Retry-After header (RFC 9110, section 10.2.3). If there
// are several, as when a proxy adds its own, the longest counts.
func retryAfter(header http.Header, now time.Time) time.Duration {
	var longest time.Duration
	for _, value := range header.Values("Retry-After") {
		value = strings.TrimSpace(value)
		if decimal.MatchString(value) {
			longest = max(longest, parseSeconds(value))
		} else if at, ok := parseDate(value); ok {
			// The server's own idea of the present cancels the skew between our clocks.
			if sent, ok := parseDate(header.Get("Date")); ok {
				now = sent
			}
			longest = max(longest, at.Sub(now))
		}
	}
	return longest
}

// decimal admits the fractions that real servers send, but not the signs,
// exponents and words that strconv would.
var decimal = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

func parseSeconds(value string) time.Duration {
	seconds, _ := strconv.ParseFloat(value, 64) // +Inf if out of range
	if ns := math.Round(seconds * float64(time.Second)); ns < math.MaxInt64 {
		return time.Duration(ns)
	}
	return math.MaxInt64
}

// parseDate reads HTTP's three forms of date, also with UTC or a numeric offset
// for GMT. Other names of zones are ambiguous, and package time takes them for UTC.
func parseDate(value string) (time.Time, bool) {
	if day, ok := strings.CutSuffix(value, " UTC"); ok {
		value = day + " GMT"
	}
	for _, layout := range []string{
		"Mon, 2 Jan 2006 15:04:05 GMT", "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC, "Mon, 2 Jan 2006 15:04:05 -0700",
	} {
		if t, err := time.Parse(layout, value); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
