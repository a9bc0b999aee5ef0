// Package retryafter reads what an HTTP response's headers say about retrying.
//
// It is linked into every program that calls Do, so it imports neither net/http
// nor regexp. Keys must be in canonical form, as they are in an http.Header.
package retryafter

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
//  3. RateLimit-Reset, and then X-RateLimit-Reset, if its -Remaining header is 0;
//  4. the longest wait for any other quota that is used up: see otherQuotas.
//
// "Do not retry" raises the result to DoNotRetry. A point in time counts from
// the Date header, which cancels the skew between the clocks, or else from now.
func Wait(h map[string][]string, now time.Time) time.Duration {
	wait, _ := read(h, now)
	if retry, ok := ShouldRetry(h); ok && !retry {
		return max(wait, DoNotRetry)
	}
	return wait
}

// Limited reports whether one of the headers that Wait lists can be read, even
// if its time has passed. That tells a rate limit from a refusal under a 403 or 413.
func Limited(h map[string][]string) bool {
	_, ok := read(h, time.Time{})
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

func read(h map[string][]string, now time.Time) (time.Duration, bool) {
	r := reading{dates: h["Date"], now: now}
	found := r.add(h["Retry-After-Ms"], readMilliseconds) ||
		r.add(h["X-Ms-Retry-After-Ms"], readMilliseconds) ||
		r.add(h["Retry-After"], readRetryAfter) ||
		r.addQuota(h["Ratelimit-Remaining"], h["Ratelimit-Reset"]) ||
		r.addQuota(h["X-Ratelimit-Remaining"], h["X-Ratelimit-Reset"]) ||
		r.otherQuotas(h)
	return r.longest, found
}

// reading gathers waits. Of several, as when a proxy adds its own, the longest counts.
type reading struct {
	dates []string // the Date header, until it has been read
	now   time.Time

	longest time.Duration
	found   bool
}

// add reads each value in the lines of a header, and reports whether r has any wait.
func (r *reading) add(lines []string, parse func(string, time.Time) (time.Duration, bool)) bool {
	for _, value := range values(lines) {
		if wait, ok := parse(value, r.serverTime()); ok {
			r.longest, r.found = max(r.longest, wait), true
		}
	}
	return r.found
}

func (r *reading) serverTime() time.Time {
	if len(r.dates) > 0 {
		if sent, ok := parseDate(r.dates[0]); ok {
			r.now = sent
		}
		r.dates = nil
	}
	return r.now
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
