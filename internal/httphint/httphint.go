// Package httphint reads what an HTTP response's headers say about retrying.
//
// It is linked into every program that calls Do, so it imports neither net/http
// nor regexp. Keys must be in canonical form, as they are in an http.Header.
package httphint

import (
	"strings"
	"time"
)

// DoNotRetry is the wait that stands for a server's "do not retry". It is too
// long for a request path, yet lets a patient policy come back.
const DoNotRetry = 5 * time.Minute

// Wait returns how long the server asks a client to stay away, or 0. The first
// of these that can be read counts:
//
//  1. Retry-After-Ms or X-Ms-Retry-After-Ms;
//  2. Retry-After;
//  3. RateLimit-Reset or X-RateLimit-Reset, if its -Remaining header is 0.
//
// "Do not retry" raises the result to DoNotRetry. A point in time counts from
// the Date header, which cancels the skew between the clocks, or else from now.
func Wait(h map[string][]string, now time.Time) time.Duration {
	wait, _ := hint(h, now)
	if retry, ok := ShouldRetry(h); ok && !retry {
		return max(wait, DoNotRetry)
	}
	return wait
}

// Limited reports whether one of the headers that Wait lists can be read, even
// if its time has passed. That tells a rate limit from a refusal under a 403 or 413.
func Limited(h map[string][]string) bool {
	_, ok := hint(h, time.Time{})
	return ok
}

// ShouldRetry reads X-Should-Retry and Stripe-Should-Retry. If they disagree, false wins.
func ShouldRetry(h map[string][]string) (value, ok bool) {
	for _, key := range [...]string{"X-Should-Retry", "Stripe-Should-Retry"} {
		for _, line := range h[key] {
			for word := range strings.SplitSeq(line, ",") { // a proxy may fold several lines into one
				word = strings.TrimSpace(word)
				if strings.EqualFold(word, "false") {
					return false, true
				}
				ok = ok || strings.EqualFold(word, "true")
			}
		}
	}
	return ok, ok
}

func hint(h map[string][]string, now time.Time) (time.Duration, bool) {
	for _, source := range sources {
		if source.remaining != "" && !usedUp(h[source.remaining]) {
			continue
		}
		// If there are several values, as when a proxy adds its own, the longest counts.
		var longest time.Duration
		var found bool
		for _, value := range h[source.key] {
			if wait, ok := source.read(value, serverTime(h, now)); ok {
				longest, found = max(longest, wait), true
			}
		}
		if found {
			return longest, true
		}
	}
	return 0, false
}

var sources = [...]struct {
	key       string
	remaining string // the header that must be 0 for this one to count
	read      func(value string, now time.Time) (time.Duration, bool)
}{
	{"Retry-After-Ms", "", readMilliseconds},
	{"X-Ms-Retry-After-Ms", "", readMilliseconds},
	{"Retry-After", "", readRetryAfter},
	{"Ratelimit-Reset", "Ratelimit-Remaining", readReset},
	{"X-Ratelimit-Reset", "X-Ratelimit-Remaining", readReset},
}

func usedUp(remaining []string) bool {
	for _, value := range remaining {
		if n, ok := parseNumber(value); ok && n == 0 {
			return true
		}
	}
	return false
}

func serverTime(h map[string][]string, now time.Time) time.Time {
	if dates := h["Date"]; len(dates) > 0 {
		if sent, ok := parseDate(dates[0]); ok {
			return sent
		}
	}
	return now
}

func readMilliseconds(value string, _ time.Time) (time.Duration, bool) {
	n, ok := parseNumber(value)
	return duration(n, time.Millisecond), ok
}

// readRetryAfter reads seconds or a date (RFC 9110, section 10.2.3).
func readRetryAfter(value string, now time.Time) (time.Duration, bool) {
	if n, ok := parseNumber(value); ok {
		return duration(n, time.Second), true
	}
	at, ok := parseDate(value)
	return at.Sub(now), ok
}

// readReset tells by its size whether a number is seconds from now, or seconds
// or milliseconds since 1970: servers send all three under one name.
func readReset(value string, now time.Time) (time.Duration, bool) {
	const year2001 = 1e9 // in seconds since 1970; as a wait it would be 31 years
	n, ok := parseNumber(value)
	switch {
	case n >= year2001*1000:
		return duration(n-float64(now.UnixMilli()), time.Millisecond), ok
	case n >= year2001:
		return duration(n*1000-float64(now.UnixMilli()), time.Millisecond), ok
	}
	return duration(n, time.Second), ok
}
