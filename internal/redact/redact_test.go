package redact_test

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/internal/redact"
)

func joinOf(n int, format string) error {
	errs := make([]error, n)
	for i := range errs {
		errs[i] = &url.Error{Op: "Get", URL: fmt.Sprintf(format, i), Err: io.EOF}
	}
	return errors.Join(errs...)
}

// hugeErrors makes errors with n secrets, in each of the shapes that tempt a pass over the text for each.
var hugeErrors = map[string]func(n int) error{
	"no scheme":         func(n int) error { return joinOf(n, "/items/%d?token=SECRET") },
	"a user, no scheme": func(n int) error { return joinOf(n, "SECRET@host%d:80/") },
	"absolute":          func(n int) error { return joinOf(n, "https://h/items/%d?token=SECRET") },
	"unclosed quotes":   func(n int) error { return errors.New(strings.Repeat(`Get \"https://h/?SECRET `, n)) },
	"a long password":   func(n int) error { return errors.New("https://" + strings.Repeat("u:SECRET/@", n) + "h/") },
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAHugeErrorLosesEverySecretWithoutACopyOfTheTextForEach(t *testing.T) {
	for name, huge := range hugeErrors {
		err, text := huge(10_000), ""
		allocated := allocatedBy(func() { text = redact.Text(err) })
		assert.Zero(t, strings.Count(text, "SECRET"), name)
		assert.Less(t, allocated, uint64(200*len(err.Error())), name)
	}
}

func TestAJoinKeepsAllButItsSecrets(t *testing.T) {
	assert.Equal(t, joinOf(200, "/items/%d").Error(), redact.Text(joinOf(200, "/items/%d?token=SECRET")))
}

// Ten times the size should take about ten times as long.
func BenchmarkHugeError(b *testing.B) {
	for name, huge := range hugeErrors {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				err := huge(n)
				for b.Loop() {
					redact.Text(err)
				}
			})
		}
	}
}
