package retryafter

import (
	"strings"
)

// addIfQuota reads a pair of rate-limit headers whose names differ only in Remaining
// and Reset, if name is the first of one. Each vendor has its own:
//
//	X-Rate-Limit-Remaining                X-Rate-Limit-Reset
//	X-Ratelimit-Remaining-Requests        X-Ratelimit-Reset-Requests
//	Anthropic-Ratelimit-Tokens-Remaining  Anthropic-Ratelimit-Tokens-Reset
//	X-Ratelimit-Remaining                 X-Ratelimit-Reset-After, X-Ratelimit-Retry-After
//	X-Ms-User-Quota-Remaining             X-Ms-User-Quota-Resets-After
func (r *reading) addIfQuota(name string, remaining []string) {
	before, after, ok := strings.Cut(name, "Remaining")
	if !ok || !strings.Contains(name, "Ratelimit") && !strings.Contains(name, "Rate-Limit") && !strings.Contains(name, "Quota") {
		return
	}
	if !r.count(remaining) {
		return
	}
	for _, word := range [...]string{"Reset", "Reset-After", "Resets-After", "Retry-After"} {
		reset, from := before+word+after, otherQuota
		switch reset {
		case "Ratelimit-Reset":
			from = rateLimitReset
		case "X-Ratelimit-Reset":
			from = xRateLimitReset
		}
		r.addReset(from, remaining, r.header[reset])
	}
}

// count notes what is left of the quotas in a header, and reports whether one is used up.
func (r *reading) count(remaining []string) (usedUp bool) {
	for _, value := range values(remaining) {
		n, ok := parseNumber(value)
		usedUp, r.someLeft = usedUp || ok && n == 0, r.someLeft || n > 0
	}
	r.usedUp = r.usedUp || usedUp
	return usedUp
}

// addReset reads the reset header of a quota that is used up.
func (r *reading) addReset(from source, remaining, reset []string) {
	if len(reset) == 0 {
		return
	}
	counts, resets := values(remaining), values(reset)
	if len(remaining) > 1 || len(counts) != len(resets) {
		r.add(from, reset)
		return
	}
	// "0, 900" and "1, 86400" are two quotas, and only the first is worth waiting for.
	for i := range counts {
		if r.count(counts[i : i+1]) {
			r.add(from, resets[i:i+1])
		}
	}
}

// addRateLimit reads the header of draft-ietf-httpapi-ratelimit-headers, which is
// `"name";r=0;t=30` for each quota, and in draft 7 was `limit=9, remaining=0, reset=30`.
func (r *reading) addRateLimit(lines []string) {
	for _, line := range lines {
		line = withoutStrings(line)
		for quota := range strings.SplitSeq(line, ",") {
			if r.count(parameter(quota, ";", "r")) {
				r.add(otherQuota, parameter(quota, ";", "t"))
			}
		}
		if r.count(parameter(line, ",", "remaining")) {
			r.add(otherQuota, parameter(line, ",", "reset"))
		}
	}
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
