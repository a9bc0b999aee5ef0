package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func TestLogLines(t *testing.T) {
	for name, tt := range map[string]struct {
		errs []error
		want string
	}{
		"first-try success": {[]error{nil}, ""},
		"recovery": {[]error{errors.New("100%s\nlevel=ERROR"), nil}, `
level=INFO msg=retrying name=%d attempt=1 class=unknown wait=1s error="100%s\nlevel=ERROR"
level=INFO msg=recovered name=%d attempts=2 elapsed=1s`},
		"giving up": {[]error{errFlaky}, `
level=INFO msg=retrying name=%d attempt=1 class=unknown wait=1s error=flaky
level=INFO msg=retrying name=%d attempt=2 class=unknown wait=2s error=flaky
level=WARN msg="still failing" name=%d attempt=2 class=unknown elapsed=2s error=flaky
level=ERROR msg="gave up" name=%d reason=attempts attempts=3 elapsed=3s error=flaky`},
		"permanent at once": {[]error{retry.Permanent(errFlaky)}, `
level=INFO msg="gave up" name=%d reason=permanent attempts=1 elapsed=0s error=flaky`},
		"permanent later": {[]error{errFlaky, retry.Permanent(errFlaky)}, `
level=INFO msg=retrying name=%d attempt=1 class=unknown wait=1s error=flaky
level=ERROR msg="gave up" name=%d reason=permanent attempts=2 elapsed=1s error=flaky`},
	} {
		var log strings.Builder
		playErrors(retry.Policy{Name: "%d", MaxAttempts: 3, WarnAfter: 2 * sec, Logger: timelessLogger(&log)}, tt.errs...)
		assert.Equal(t, strings.TrimSpace(tt.want), strings.TrimSpace(log.String()), name)
	}
}

func TestCancellationIsLoggedAtInfo(t *testing.T) {
	var log strings.Builder
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_ = retry.Policy{
		Logger: timelessLogger(&log), Clock: retrytest.NewClock(),
		OnGiveUp: func(context.Context, *retry.Error) error { return errOther },
	}.Do(ctx, fail)
	assert.Equal(t, `level=INFO msg="gave up" reason=canceled attempts=0 elapsed=0s error="context canceled" give_up_error=other`+"\n", log.String())
}

func timelessLogger(log *strings.Builder) *slog.Logger {
	return slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

func TestPollsAreLoggedAtDebug(t *testing.T) {
	var log strings.Builder
	playErrors(retry.Policy{Logger: timelessLogger(&log)}, retry.ErrNotReady, nil)
	require.Empty(t, log.String())
	playErrors(retry.Policy{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}, retry.ErrNotReady, nil)
	assert.Contains(t, log.String(), `level=DEBUG msg=polling attempt=1 class=transient wait=1s error="not ready"`)
	assert.Contains(t, log.String(), `level=DEBUG msg=ready attempts=2`)
}

func TestLogsHoldNoSecretOfAURL(t *testing.T) {
	get := func(u string) error { return &url.Error{Op: "Get", URL: u, Err: errFlaky} }
	parse := func(u string) error { _, err := url.Parse(u); return err }
	for want, err := range map[string]error{
		`parse "postgres://db/x": invalid port "" after host`:                parse("postgres://alice:SECRET/SECRET@db/x"),
		`parse "https://": invalid port "" after host`:                       parse("https://alice:SECRET#1@db/x"),
		`Get "http://[::1]/f": flaky`:                                        get("http://[::1]/f?SECRET"),
		`bad Location header "/%/f": parse "/%/f": invalid URL escape "%/f"`: fmt.Errorf("bad Location header %q: %v", "/%/f?SECRET", parse("/%/f?SECRET")),
		`Get "http://h/f": flaky`:                                            get("http://SECRET:***@h/f?token=SECRET#SECRET"),
		`Get "http://h/a@b": flaky`:                                          get(`http://h/a@b?q=a "b" c&token=SECRET`),
		`Get "/f": flaky`:                                                    get("/f?token=SECRET"),
		`Get "h:80/f": flaky`:                                                get("SECRET@h:80/f#SECRET"),
		`load: Get "https://h": flaky`:                                       fmt.Errorf("load: %v", get("https://h?a b=SECRET")),
		"Get \"/a\": flaky\nGet \"/b\": flaky":                               errors.Join(get("/a?SECRET"), get("/b?SECRET")),
		`dial postgres://h/db: no (see https://h/help)`:                      errors.New("dial postgres://SECRET:SECRET@h/db?password=SECRET: no (see https://h/help#SECRET)"),
		`who is a@b? #1`:                                                     errors.New("who is a@b? #1"),
	} {
		var logged []string
		text := err.Error()
		logger := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if strings.HasSuffix(a.Key, "error") {
				logged = append(logged, a.Value.String())
			}
			return a
		}}))
		tr := playErrors(retry.Policy{
			MaxAttempts: 2, WarnAfter: ms, Logger: logger, OnGiveUp: func(context.Context, *retry.Error) error { return err },
		}, retry.Transient(err))
		assert.Equal(t, []string{want, want, want, want}, logged)
		assert.ErrorContains(t, tr.err, text, "the error itself is unchanged")
	}
}
