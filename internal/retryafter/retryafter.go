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

// Advice is all that the headers say.
type Advice struct {
	// Wait is how long the server asks a client to stay away. It is at least DoNotRetry if Forbidden.
	Wait time.Duration

	// Limited says that a wait could be read, even one that has passed. That tells a rate limit
	// from a refusal under a 403. But Jira sends "Retry-After: 0" with every response,
	// so no wait, beside a quota that has something left, is no limit.
	Limited bool

	// Explicit says that the wait is from Retry-After or its kin, and not from a quota.
	Explicit bool

	// Invited and Forbidden are X-Should-Retry or Stripe-Should-Retry. If they disagree, false wins.
	Invited, Forbidden bool
}

// source is where a wait comes from. The best that can be read counts, and its longest value.
type source uint8

const (
	nowhere source = iota
	otherQuota
	xRateLimitReset
	rateLimitReset
	retryAfter
	msRetryAfterMs
	retryAfterMs
)

// Read goes through the headers once. A point in time counts from the Date header,
// which cancels the skew between the clocks, or else from now.
func Read(h map[string][]string, now func() time.Time) Advice {
	a, r := ShouldRetry(h), reading{header: h, now: now}
	for name, lines := range h {
		switch name {
		case "Retry-After-Ms":
			r.add(retryAfterMs, lines)
		case "X-Ms-Retry-After-Ms":
			r.add(msRetryAfterMs, lines)
		case "Retry-After":
			r.add(retryAfter, lines)
		case "Ratelimit":
			r.addRateLimit(lines)
		default:
			if len(name) >= len("Quota-Remaining") {
				r.addIfQuota(name, lines)
			}
		}
	}
	a.Wait, a.Explicit = r.longest, r.source >= retryAfter
	a.Limited = r.source != nowhere && (r.longest > 0 || r.usedUp || !r.someLeft)
	if a.Forbidden {
		a.Wait = max(a.Wait, DoNotRetry)
	}
	return a
}

// ShouldRetry returns Invited and Forbidden alone, for which it need not go through the headers.
func ShouldRetry(h map[string][]string) (a Advice) {
	for _, name := range [...]string{"X-Should-Retry", "Stripe-Should-Retry"} {
		for _, value := range values(h[name]) {
			value = strings.TrimSpace(value)
			a.Invited = a.Invited || strings.EqualFold(value, "true")
			a.Forbidden = a.Forbidden || strings.EqualFold(value, "false")
		}
	}
	a.Invited = a.Invited && !a.Forbidden
	return a
}

// reading gathers waits.
type reading struct {
	header map[string][]string
	now    func() time.Time
	sent   time.Time // the server's time, once it has been needed

	source           source
	longest          time.Duration
	usedUp, someLeft bool // of some quota
}

// add reads each value in the lines of a header. There may be several, as when a proxy adds its own.
func (r *reading) add(from source, lines []string) {
	for _, value := range values(lines) {
		wait, ok := r.parse(from, strings.TrimSpace(value))
		if ok && from > r.source {
			r.source, r.longest = from, 0
		}
		if ok && from == r.source {
			r.longest = max(r.longest, wait)
		}
	}
}

// parse reads seconds or a date (RFC 9110, section 10.2.3), and what servers send instead.
func (r *reading) parse(from source, value string) (time.Duration, bool) {
	n, isNumber := parseNumber(value)
	switch {
	case from > retryAfter:
		return duration(n, time.Millisecond), isNumber
	case isNumber:
		return r.secondsOrUnixTime(from, n), true
	case from < retryAfter:
		if wait, ok := parseDuration(value); ok {
			return wait, true
		}
		if at, ok := parseTimestamp(value); ok {
			return at.Sub(r.serverTime()), true
		}
	}
	at, ok := parseDate(value)
	return at.Sub(r.serverTime()), ok
}

// secondsOrUnixTime tells whether n is seconds from now, or seconds or milliseconds since
// 1970: servers send all three under one name. As a point in time it is near the present,
// which under testing/synctest is the year 2000. Any other large number means "stay away".
func (r *reading) secondsOrUnixTime(from source, n float64) time.Duration {
	const year, year2001 = 365 * 24 * 3600, 1e9
	if n < 10*year {
		return duration(n, time.Second)
	}
	now := float64(r.serverTime().UnixMilli())
	earliest, latest := now-1000*year, now+10*1000*year
	if from < retryAfter { // a quota's reset may be stale, but is never decades away
		earliest = min(earliest, 1000*year2001)
	}
	for _, at := range [...]float64{n * 1000, n} {
		if earliest <= at && at <= latest {
			return duration(at-now, time.Millisecond)
		}
	}
	return duration(n, time.Second)
}

func (r *reading) serverTime() time.Time {
	if dates := r.header["Date"]; r.sent.IsZero() && len(dates) > 0 {
		r.sent, _ = parseDate(dates[0])
	}
	if r.sent.IsZero() {
		r.sent = r.now()
	}
	return r.sent
}
