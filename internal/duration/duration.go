// Package duration reads durations as people type them into a configuration.
package duration

import (
	"cmp"
	"errors"
	"strings"
	"time"
)

// Parse is time.ParseDuration in any letter case, and with spaces beside the units.
// It refuses a negative duration, and a list. Its error says what is wanted instead.
func Parse(text string) (time.Duration, error) {
	terms := splitTerms(text)
	d, err := time.ParseDuration(strings.Join(terms, ""))
	switch {
	case err != nil:
		return d, errors.New("a duration with a unit, such as 250ms, 30s, 5m or 1h")
	case d < 0:
		return d, errors.New("a duration that is not negative")
	case !unitsShrink(terms): // ParseDuration would add up a list
		return d, errors.New("one duration, with the larger units first, such as 1m 30s")
	}
	return d, nil
}

// LooksLikeList reports whether text may have been meant as several durations.
func LooksLikeList(text string) bool {
	terms := splitTerms(text)
	return strings.ContainsAny(text, ",;|/[]") || !unitsShrink(terms) || overflows(terms)
}

// splitTerms turns "1M 30 s" into "1m" and "30s". Between two numbers the space
// stays, so that "1 30s" cannot be parsed as 130 s.
func splitTerms(text string) (terms []string) {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		switch last := len(terms) - 1; {
		case last >= 0 && word[0] > '9':
			terms[last] += word
		case last >= 0 && terms[last][len(terms[last])-1] <= '9':
			terms = append(terms, " "+word)
		default:
			terms = append(terms, word)
		}
	}
	return terms
}

// unitsShrink reports whether each term starts with a smaller unit than the one
// before it ends with, as in 1m 30s but not in 1s 5s.
func unitsShrink(terms []string) bool {
	for i := 1; i < len(terms); i++ {
		_, before := units(terms[i-1])
		if next, _ := units(terms[i]); before > 0 && next >= before {
			return false
		}
	}
	return true
}

// overflows reports whether a term fills the unit before it, as in 1m 90s.
func overflows(terms []string) bool {
	for i := 1; i < len(terms); i++ {
		_, before := units(terms[i-1])
		if d, err := time.ParseDuration(terms[i]); err == nil && before > 0 && d >= before {
			return true
		}
	}
	return false
}

// units returns the first and the last unit in a term, or 0 where there is none.
func units(term string) (first, last time.Duration) {
	for name := range strings.FieldsFuncSeq(term, func(r rune) bool { return r <= '9' }) {
		last, _ = time.ParseDuration("1" + name)
		first = cmp.Or(first, last)
	}
	return first, last
}
