package clients_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/clients/internal/expect"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/retrytest"
)

const (
	unknown    = retry.ClassUnknown
	transient  = retry.ClassTransient
	dropped    = retry.ClassDropped
	overloaded = retry.ClassOverloaded
	permanent  = retry.ClassPermanent
)

// instant is the zero Policy, except that its waits take no real time.
func instant() retry.Policy { return retry.Policy{Clock: retrytest.NewClock()} }

var judged = expect.Class

func hinted(t *testing.T, want time.Duration, err error) {
	t.Helper()
	hint, _ := retry.RetryAfter(err)
	assert.Equal(t, want, hint, err)
}

func errOf[T any](_ T, err error) error { return err }

// exchange is an HTTP server's one answer, and what a client's error must then come to.
type exchange struct {
	status int
	header map[string]string
	body   string

	class retry.Class
	hint  time.Duration
}

// eachExchange has call ask a server that gives each of the answers.
func eachExchange(t *testing.T, call func(t *testing.T, server *httptest.Server) error, exchanges map[string]exchange) {
	for name, x := range exchanges {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				for key, value := range x.header {
					w.Header().Set(key, value)
				}
				w.WriteHeader(x.status)
				_, _ = io.WriteString(w, x.body)
			}))
			defer server.Close()
			err := call(t, server)
			judged(t, x.class, "", err)
			hinted(t, x.hint, err)
		})
	}
}

func startProxy(t *testing.T, target string, rule proxy.Rule) string {
	t.Helper()
	p, err := proxy.Start(target, rule)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p.Addr
}

// loseReplies loses the replies to the first n messages with word in them.
func loseReplies(word string, n int32) proxy.Rule {
	var seen atomic.Int32
	return func(chunk []byte, _ int) proxy.Action {
		if bytes.Contains(chunk, []byte(word)) && seen.Add(1) <= n {
			return proxy.LoseReply
		}
		return proxy.Pass
	}
}
