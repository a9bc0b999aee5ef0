package recognize_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
)

// trailerError is shaped like retrygrpc's error for an attempt.
type trailerError struct {
	stranger
	forbids bool
}

func (e trailerError) DoNotRetry() bool { return e.forbids }

func TestFactsBesideTheClass(t *testing.T) {
	reset := rpc("Canceled", "stream terminated by RST_STREAM with error code: CANCEL")
	for name, tt := range map[string]struct {
		has     func(*inspect.Info) bool
		yes, no []error
	}{
		"a rate limit": {
			func(f *inspect.Info) bool { return f.Has(recognize.RateLimit) && !f.Has(recognize.DoNotRetry) },
			[]error{
				statusError(429), answer(403, "Retry-After", "1"), answer(429, "Retry-After", "300"), inField(statusError(429)),
				rpc("ResourceExhausted", ""), rpc("Code(429)", ""), trailerError{stranger{rpc("ResourceExhausted", "")}, false},
				&apiError{StatusCode: 400, Code: "Throttling"}, &apiError{StatusCode: 503, Code: "SlowDown"}, &apiError{RetryAfter: time.Second},
				codedError[string]{code: "resource_exhausted"}, &typedError{Type: "rate_limit_error"},
			},
			[]error{
				statusError(403), statusError(503), statusError(529), answer(503, "Retry-After", "1"), answer(409, "Retry-After", "1"),
				&apiError{StatusCode: 503, RetryAfter: time.Second}, answer(429, "X-Should-Retry", "false"),
				trailerError{stranger{rpc("ResourceExhausted", "")}, true}, rpc("Code(503)", ""), rpc("ResourceExhausted", "grpc: message too large"),
				stateError("53300"), errors.New("Error 1040: Too many connections"), reply(421), &typedError{Type: "overloaded_error"},
			},
		},
		"no answer from the service": {
			func(f *inspect.Info) bool { return f.Has(recognize.Transport) },
			[]error{
				tls.AlertError(42), tls.RecordHeaderError{}, viaProxy("Forbidden"), &url.Error{Op: "Post", Err: fs.ErrNotExist},
				errors.New("stopped after 10 redirects"), errors.New("ssh: host key mismatch"), reset,
				rpc("Unavailable", `connection error: desc = "transport: authentication handshake failed: x509: unknown`),
				rpc("Unauthenticated", `transport: per-RPC creds failed due to error: oauth2: "invalid_client"`),
			},
			[]error{statusError(404), rpc("Unauthenticated", ""), stateError("23505"), reply(550)},
		},
		"a cancellation": {
			func(f *inspect.Info) bool { return f.Blameless },
			[]error{context.Canceled, rpc("Canceled", ""), codedError[string]{code: "canceled"}, origError{context.Canceled}},
			[]error{reset, rpc("Code(499)", ""), inField(context.Canceled)},
		},
	} {
		for _, err := range tt.yes {
			assert.True(t, tt.has(inspect.Of(err)), "%s: %#v", name, err)
		}
		for _, err := range tt.no {
			assert.False(t, tt.has(inspect.Of(err)), "%s: %#v", name, err)
		}
	}
}
