package retryafter

import (
	"slices"
	"strings"
	"time"
)

// otherQuotas reads the IETF's RateLimit header, and every pair of rate-limit headers
// whose names differ only in Remaining and Reset. Each vendor has its own:
//
//	X-Rate-Limit-Remaining                X-Rate-Limit-Reset
//	X-Ratelimit-Remaining-Requests        X-Ratelimit-Reset-Requests
//	Anthropic-Ratelimit-Tokens-Remaining  Anthropic-Ratelimit-Tokens-Reset
//	X-Ratelimit-Remaining                 X-Ratelimit-Reset-After, X-Ratelimit-Retry-After
func (r *reading) otherQuotas(h map[string][]string) bool {
	for name, remaining := range h {
		before, after, ok := strings.Cut(name, "Remaining")
		if ok && (strings.Contains(name, "Ratelimit") || strings.Contains(name, "Rate-Limit")) {
			for _, word := range [...]string{"Reset", "Reset-After", "Retry-After"} {
				r.addQuota(remaining, h[before+word+after])
			}
		}
	}
	for _, line := range h["Ratelimit"] {
		r.addRateLimit(line)
	}
	return r.found
}

// addQuota reads the reset header, if the remaining one says that a quota is used up.
func (r *reading) addQuota(remaining, reset []string) bool {
	if len(remaining) == 0 || len(reset) == 0 {
		return r.found
	}
	counts, resets := values(remaining), values(reset)
	if len(remaining) > 1 || len(counts) != len(resets) {
		return slices.ContainsFunc(counts, isZero) && r.add(reset, readReset) || r.found
	}
	// "0, 900" and "1, 86400" are two quotas, and only the first is worth waiting for.
	for i, count := range counts {
		if isZero(count) {
			r.add(resets[i:i+1], readReset)
		}
	}
	return r.found
}

// addRateLimit reads a line of draft-ietf-httpapi-ratelimit-headers, which is
// `"name";r=0;t=30` for each quota, and in draft 7 was `limit=9, remaining=0, reset=30`.
func (r *reading) addRateLimit(line string) {
	line = withoutStrings(line)
	for quota := range strings.SplitSeq(line, ",") {
		r.addQuota(parameter(quota, ";", "r"), parameter(quota, ";", "t"))
	}
	r.addQuota(parameter(line, ",", "remaining"), parameter(line, ",", "reset"))
}

// parameter returns the value of the first key=value in list that has this key, or nil.
func parameter(list, separator, key string) []string {
	for pair := range strings.SplitSeq(list, separator) {
		if name, value, ok := strings.Cut(pair, "="); ok && strings.TrimSpace(name) == key {
			return []string{value}
		}
	}
	return nil
}

// withoutStrings drops what is quoted, as a quota's name may hold any separator.
func withoutStrings(line string) string {
	var kept strings.Builder
	for i, quoted := 0, false; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case !quoted:
			kept.WriteByte(c)
		case c == '\\':
			i++
		}
	}
	return kept.String()
}

func isZero(value string) bool {
	n, ok := parseNumber(value)
	return ok && n == 0
}

// readReset reads a number, a duration such as 6m0s, or a date, also in RFC 3339.
// It tells by its size whether a number is seconds from now, or seconds or
// milliseconds since 1970: servers send all three under one name.
func readReset(value string, now time.Time) (time.Duration, bool) {
	const year2001 = 1e9 // in seconds since 1970; as a wait it would be 31 years
	switch n, ok := parseNumber(value); {
	case n >= year2001*1000:
		return duration(n-float64(now.UnixMilli()), time.Millisecond), true
	case n >= year2001:
		return duration(n*1000-float64(now.UnixMilli()), time.Millisecond), true
	case ok:
		return duration(n, time.Second), true
	}
	value = strings.TrimSpace(value)
	if wait, err := time.ParseDuration(value); err == nil {
		return wait, isDigits(value[:1])
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, value); err == nil {
			return at.Sub(now), true
		}
	}
	return readRetryAfter(value, now)
}
