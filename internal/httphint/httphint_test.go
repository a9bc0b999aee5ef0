package httphint_test

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/httphint"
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

	"X-Should-Retry: false":                  {5 * time.Minute, false},
	"X-Should-Retry: false|Retry-After: 1":   {5 * time.Minute, true},
	"X-Should-Retry: false|Retry-After: 600": {10 * time.Minute, true},
	"X-Should-Retry: true|Retry-After: 1":    {time.Second, true},
}

func TestHintsAreReadInOrder(t *testing.T) {
	for text, want := range hints {
		assert.Equal(t, want.wait, httphint.Wait(headers(text), now), text)
		assert.Equal(t, want.limited, httphint.Limited(headers(text)), text)
	}
	assert.Zero(t, httphint.Wait(nil, now))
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
		value, ok := httphint.ShouldRetry(headers(text))
		assert.Equal(t, want, [2]bool{value, ok}, text)
	}
}

func FuzzHints(f *testing.F) {
	for text := range hints {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		h := headers(text)
		wait := httphint.Wait(h, now)
		if retry, ok := httphint.ShouldRetry(h); ok && !retry {
			require.GreaterOrEqual(t, wait, httphint.DoNotRetry)
		} else if !httphint.Limited(h) {
			require.Zero(t, wait)
		}
		require.GreaterOrEqual(t, wait, time.Duration(0))
	})
}
