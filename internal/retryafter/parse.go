package retryafter

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// values splits the lines of a header, each of which a proxy may have folded from several.
func values(lines []string) (all []string) {
	if len(lines) == 1 && !strings.Contains(lines[0], ",") {
		return lines
	}
	for _, line := range lines {
		for line != "" {
			var value string
			value, line = cutValue(line)
			all = append(all, value)
		}
	}
	return all
}

// cutValue splits the first value from a list. The comma after the name of a day is part of a date.
func cutValue(list string) (value, rest string) {
	value, rest, _ = strings.Cut(list, ",")
	word := strings.TrimSpace(value)
	for day := time.Sunday; day <= time.Saturday && rest != ""; day++ {
		if strings.EqualFold(word, day.String()) || strings.EqualFold(word, day.String()[:3]) {
			date, after, _ := strings.Cut(rest, ",")
			return list[:len(value)+len(",")+len(date)], after
		}
	}
	return value, rest
}

// parseNumber admits the fractions that real servers send, but not the signs,
// exponents and words that strconv would.
func parseNumber(value string) (float64, bool) {
	whole, fraction, hasPoint := strings.Cut(strings.TrimSpace(value), ".")
	if !isDigits(whole) || hasPoint && !isDigits(fraction) {
		return 0, false
	}
	n, _ := strconv.ParseFloat(strings.TrimSpace(value), 64) // +Inf if out of range
	return n, true
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// duration returns n units, kept between 0 and the longest Duration.
func duration(n float64, unit time.Duration) time.Duration {
	if ns := math.Round(max(n, 0) * float64(unit)); ns < math.MaxInt64 {
		return time.Duration(ns)
	}
	return math.MaxInt64
}

// parseDate reads HTTP's three forms of date, also with UTC or a numeric offset
// for GMT. Other names of zones are ambiguous, and package time takes them for UTC.
func parseDate(value string) (time.Time, bool) {
	value = strings.TrimSpace(value)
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

// parseDuration reads Go's form, such as 6m0s, and hh:mm:ss.
func parseDuration(value string) (time.Duration, bool) {
	if parts := strings.SplitN(value, ":", 4); len(parts) == 3 && isDigits(parts[0]) && isDigits(parts[1]) {
		value = parts[0] + "h" + parts[1] + "m" + parts[2] + "s"
	}
	wait, err := time.ParseDuration(value)
	return wait, err == nil && isDigits(value[:1])
}

// parseTimestamp reads RFC 3339, with seconds or without.
func parseTimestamp(value string) (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, value)
	if err != nil {
		at, err = time.Parse("2006-01-02T15:04Z07:00", value)
	}
	return at, err == nil
}
