package retryafter_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/retryafter"
)

var now = time.Unix(1_700_000_000, 0)

// headers reads lines of "Key: value", separated by "|".
func headers(text string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(text, "|") {
		key, value, _ := strings.Cut(line, ":")
		h.Add(key, value)
	}
	return h
}

func waitOf(h http.Header, now time.Time) time.Duration {
	return retryafter.Read(h, func() time.Time { return now }).Wait
}

func limited(h http.Header) bool { return retryafter.Read(h, func() time.Time { return now }).Limited }

func shouldRetry(h http.Header) (value, ok bool) {
	advice := retryafter.Read(h, time.Now)
	return advice.Invited, advice.Invited || advice.Forbidden
}

var hints = map[string]struct {
	wait    time.Duration
	limited bool
}{
	"Retry-After-Ms: 250":                  {250 * time.Millisecond, true},
	"retry-after-ms: 0.5":                  {500 * time.Microsecond, true},
	"x-ms-retry-after-ms: 1500":            {1500 * time.Millisecond, true},
	"Retry-After-Ms: 250|Retry-After: 1":   {250 * time.Millisecond, true},
	"Retry-After-Ms: soon|Retry-After: 1":  {time.Second, true},
	"Retry-After-Ms: 99999999999999999999": {math.MaxInt64, true},
	"Retry-After: 0":                       {0, true},
	"Retry-After: 1.":                      {0, false},
	"Retry-After: 1x1":                     {0, false},

	"RateLimit-Remaining: 0|RateLimit-Reset: 30":                        {30 * time.Second, true},
	"RateLimit-Remaining: 0|RateLimit-Reset: 30|Retry-After: 2":         {2 * time.Second, true},
	"X-RateLimit-Remaining: 0.0|X-RateLimit-Reset: 1.5":                 {1500 * time.Millisecond, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1700000042":            {42 * time.Second, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1700000042500":         {42500 * time.Millisecond, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1600000000":            {0, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 999999999999999999999": {math.MaxInt64, true},
	"X-RateLimit-Remaining: 7|X-RateLimit-Reset: 30":                    {0, false},
	"X-RateLimit-Remaining: 0|RateLimit-Reset: 30":                      {0, false},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: -1":                    {0, false},
	"X-RateLimit-Remaining: 0":                                          {0, false},
	"X-RateLimit-Reset: 30":                                             {0, false},

	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1000000009|Date: Sun, 09 Sep 2001 01:46:40 GMT": {9 * time.Second, true},

	"Retry-After: 5, 30":                             {30 * time.Second, true},
	"Retry-After: 30,5,":                             {30 * time.Second, true},
	"Retry-After: soon, 30":                          {30 * time.Second, true},
	"Retry-After-Ms: 5, 30":                          {30 * time.Millisecond, true},
	"Retry-After: Tue, 14":                           {0, false},
	"Retry-After: 5, Tue, 14 Nov 2023 22:14:00 GMT":  {40 * time.Second, true},
	"Retry-After: Tue, 14 Nov 2023 22:14:00 GMT, 50": {50 * time.Second, true},
	"Retry-After: Tue, 14 Nov 2023 22:14:00 GMT, Tuesday, 14-Nov-23 22:15:00 GMT": {100 * time.Second, true},

	`RateLimit: "default";r=0;t=30`:                        {30 * time.Second, true},
	`RateLimit: default; t=30; pk=:cD1rZXk=:; r=0`:         {30 * time.Second, true},
	`RateLimit: "day";r=9;t=8000, "minute";r=0;t=30`:       {30 * time.Second, true},
	`RateLimit: "hour";r=0;t=90|RateLimit: "min";r=0;t=30`: {90 * time.Second, true},
	`RateLimit: "a\",b;r=0;t=99;";r=0;t=30`:                {30 * time.Second, true},
	`RateLimit: "default";r=0;t=30|Retry-After: 2`:         {2 * time.Second, true},
	`RateLimit: "default";r=1;t=30`:                        {0, false},
	`RateLimit: "a";r=0, "b";r=5;t=30`:                     {0, false},
	`RateLimit: "default";r=0;t=-30`:                       {0, false},
	"RateLimit: limit=100, remaining=0, reset=30":          {30 * time.Second, true},
	"RateLimit: limit=100, remaining=10, reset=30":         {0, false},

	"X-Rate-Limit-Remaining: 0|X-Rate-Limit-Reset: 1700000042":                  {42 * time.Second, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset-After: 1.5":                     {1500 * time.Millisecond, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Retry-After: 7":                       {7 * time.Second, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 2023-11-14T22:14Z":             {40 * time.Second, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: Tue, 14 Nov 2023 22:14:00 GMT": {40 * time.Second, true},
	"X-RateLimit-Remaining: 0, 900|X-RateLimit-Reset: 1, 86400":                 {time.Second, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 5, 30":                         {30 * time.Second, true},
	"X-Ratelimit-Remaining-Requests: 0|X-Ratelimit-Reset-Requests: 40s":         {40 * time.Second, true},
	"X-Ratelimit-Remaining-Tokens: 0|X-Ratelimit-Reset-Tokens: 2m59.56s":        {179560 * time.Millisecond, true},
	"X-Ratelimit-Remaining-Tokens-Minute: 0|X-Ratelimit-Reset-Tokens-Minute: 9": {9 * time.Second, true},
	"X-Ratelimit-Remaining-Tokens: 0|X-Ratelimit-Reset-Tokens: -1s":             {0, false},
	"X-Ratelimit-Remaining-Tokens: 0|X-Ratelimit-Reset-Requests: 40s":           {0, false},
	"X-Credits-Remaining: 0|X-Credits-Reset: 40":                                {0, false},

	"Anthropic-Ratelimit-Tokens-Remaining: 0|Anthropic-Ratelimit-Tokens-Reset: 2023-11-14T22:14:00Z": {40 * time.Second, true},

	"X-Ratelimit-Remaining-Requests: 5|X-Ratelimit-Reset-Requests: 1h|X-Ratelimit-Remaining-Tokens: 0|X-Ratelimit-Reset-Tokens: 6s": {6 * time.Second, true},
	"X-Ratelimit-Remaining-Requests: 0|X-Ratelimit-Reset-Requests: 1h|X-Ratelimit-Remaining-Tokens: 0|X-Ratelimit-Reset-Tokens: 6s": {time.Hour, true},

	"Retry-After: 1700000042":    {42 * time.Second, true},
	"Retry-After: 1700000042500": {42500 * time.Millisecond, true},
	"Retry-After: 1699999990":    {0, true},
	"Retry-After: 999999999":     {999999999 * time.Second, true},

	"Retry-After: 946684830|Date: Sat, 01 Jan 2000 00:00:00 GMT":                                   {30 * time.Second, true},
	"Retry-After: 120|Date: Thu, 01 Jan 1970 00:01:00 GMT":                                         {2 * time.Minute, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 946684830|Date: Sat, 01 Jan 2000 00:00:00 GMT":    {30 * time.Second, true},
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 946684830000|Date: Sat, 01 Jan 2000 00:00:00 GMT": {30 * time.Second, true},

	"x-ms-user-quota-remaining: 0|x-ms-user-quota-resets-after: 00:00:03":   {3 * time.Second, true},
	"x-ms-user-quota-remaining: 0|x-ms-user-quota-resets-after: 01:02:03.5": {3723500 * time.Millisecond, true},
	"x-ms-user-quota-remaining: 9|x-ms-user-quota-resets-after: 00:00:03":   {0, false},
	"x-ms-user-quota-remaining: 0|x-ms-user-quota-resets-after: 00:03":      {0, false},
	"X-Storage-Quota-Remaining: 0":                                          {0, false},

	"Retry-After: 0|X-RateLimit-Remaining: 4":                                 {0, false},
	`Retry-After: 0|RateLimit: "default";r=4;t=30`:                            {0, false},
	"Retry-After: 0|X-RateLimit-Remaining: 0":                                 {0, true},
	"Retry-After: 0|X-RateLimit-Remaining: 4|X-RateLimit-Remaining-Tokens: 0": {0, true},
	"Retry-After: 60|X-RateLimit-Remaining: 4":                                {time.Minute, true},

	"X-Should-Retry: false":                  {5 * time.Minute, false},
	"X-Should-Retry: false|Retry-After: 1":   {5 * time.Minute, true},
	"X-Should-Retry: false|Retry-After: 600": {10 * time.Minute, true},
	"X-Should-Retry: true|Retry-After: 1":    {time.Second, true},
}

func TestHintsAreReadInOrder(t *testing.T) {
	for text, want := range hints {
		assert.Equal(t, want.wait, waitOf(headers(text), now), text)
		assert.Equal(t, want.limited, limited(headers(text)), text)
	}
	assert.Zero(t, waitOf(nil, now))
}

func TestShouldRetry(t *testing.T) {
	for text, want := range map[string][2]bool{
		"X-Should-Retry: true":                            {true, true},
		"Stripe-Should-Retry:  TRUE ":                     {true, true},
		"X-Should-Retry: False":                           {false, true},
		"X-Should-Retry: true, false":                     {false, true},
		"X-Should-Retry: true|Stripe-Should-Retry: false": {false, true},
		"X-Should-Retry: maybe":                           {false, false},
		"Retry-After: 1":                                  {false, false},
	} {
		value, ok := shouldRetry(headers(text))
		assert.Equal(t, want, [2]bool{value, ok}, text)
	}
}

func FuzzHints(f *testing.F) {
	for text := range hints {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		h := headers(text)
		wait := waitOf(h, now)
		if retry, ok := shouldRetry(h); ok && !retry {
			require.GreaterOrEqual(t, wait, retryafter.DoNotRetry)
		} else if !limited(h) {
			require.Zero(t, wait)
		}
		require.GreaterOrEqual(t, wait, time.Duration(0))
	})
}

func TestDateIsReadOnceForAllValues(t *testing.T) {
	allocations := func(date string) float64 {
		h := http.Header{"Retry-After": slices.Repeat([]string{"1"}, 5000), "Date": {date}}
		return testing.AllocsPerRun(2, func() { waitOf(h, now) })
	}
	// Each failure to parse a date copies it into an error.
	assert.Less(t, allocations(strings.Repeat("x", 10_000)), allocations("Tue, 14 Nov 2023 22:14:00 GMT")+100)
}

// FuzzRateLimit checks that no name of a quota is read as its numbers.
func FuzzRateLimit(f *testing.F) {
	for _, name := range []string{"default", "", `";r=0;t=99,"`, `\`, "remaining=0, reset=99"} {
		f.Add(name, uint8(0), uint16(30))
		f.Add(name, uint8(1), uint16(30))
	}
	f.Fuzz(func(t *testing.T, name string, remaining uint8, seconds uint16) {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name)
		h := http.Header{"Ratelimit": {fmt.Sprintf(`"%s";r=%d;t=%d`, quoted, remaining, seconds)}}
		require.Equal(t, remaining == 0, limited(h))
		if remaining == 0 {
			require.Equal(t, time.Duration(seconds)*time.Second, waitOf(h, now))
		}
	})
}

// FuzzFoldedRetryAfter checks that a proxy which folds two lines into one changes nothing.
func FuzzFoldedRetryAfter(f *testing.F) {
	for _, value := range []string{"5", "90.5", "", "soon", "5, 60", "Tue, 14 Nov 2023 22:15:00 GMT", "Tue"} {
		f.Add(uint16(30), value)
	}
	f.Fuzz(func(t *testing.T, seconds uint16, value string) {
		for _, first := range []string{fmt.Sprint(seconds), now.Add(time.Duration(seconds) * time.Second).UTC().Format(http.TimeFormat)} {
			apart := waitOf(http.Header{"Retry-After": {first, value}}, now)
			require.GreaterOrEqual(t, apart, time.Duration(seconds)*time.Second)
			require.Equal(t, apart, waitOf(http.Header{"Retry-After": {first + ", " + value}}, now))
		}
	})
}

// FuzzQuotas checks that a quota with something left asks for no wait, whatever its reset says.
func FuzzQuotas(f *testing.F) {
	for _, reset := range []string{"40s", "6m0s", "+1s", ".5s", "1700000042", "2023-11-14T22:14:00Z", "1, 2", "", "9999999h"} {
		f.Add(reset)
	}
	f.Fuzz(func(t *testing.T, reset string) {
		h := http.Header{"X-Ratelimit-Remaining-Tokens": {"0"}, "X-Ratelimit-Reset-Tokens": {reset}}
		require.GreaterOrEqual(t, waitOf(h, now), time.Duration(0))
		h.Set("X-Ratelimit-Remaining-Tokens", "1")
		require.False(t, limited(h))
	})
}
