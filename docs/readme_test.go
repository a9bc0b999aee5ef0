package docs_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

var ErrSoldOut = errors.New("sold out")

func TestReadmeFourQuestions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var parked *retry.Error
		ctx, upload := t.Context(), func(context.Context) error { return syscall.ECONNREFUSED }
		park := func(_ context.Context, e *retry.Error) error { parked = e; return nil }

		policy := retry.Policy{
			Name:        "upload",
			MaxAttempts: 6,                                    // How many attempts?
			Backoff:     retry.Exponential{Base: time.Second}, // How long between them?
			MaxDelay:    30 * time.Second,
			Budget:      2 * time.Minute, // How much time in all?
			OnGiveUp:    park,            // What happens on giving up?
		}
		err := policy.Do(ctx, upload)

		assert.Regexp(t, `^upload: gave up after 6 attempts in \S+s \(attempts exhausted\): connection refused$`, err)
		assert.Same(t, parked, err)
	})
}

func TestReadmeFlakyCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, failures := t.Context(), []error{io.EOF, nil}
		quote := func(context.Context, string) (price int, err error) {
			err, failures = failures[0], failures[1:]
			return 42, err
		}

		policy := retry.Policy{Classify: retry.Match(retry.ClassPermanent, ErrSoldOut)}
		price, err := retry.DoValue(ctx, policy, func(ctx context.Context) (int, error) {
			return quote(ctx, "widget")
		})

		require.NoError(t, err)
		assert.Equal(t, 42, price)
		assert.Equal(t, retry.ClassPermanent, policy.ClassOf(ErrSoldOut))
	})
}

func TestReadmeHTTPClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := retryhttp.NewClient(retry.Policy{Budget: 30 * time.Second})

		server := &migratingServer{status: http.StatusBadGateway}
		client.Transport.(*retryhttp.Transport).Base = server
		resp, err := client.Get(migratingURL)
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, 5, server.requests)
	})
}

func TestReadmeConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		days := 0
		consume := func(context.Context) error {
			time.Sleep(24 * time.Hour)
			if days++; days == 365 {
				stop()
			}
			if days == 100 {
				return doNotRetry
			}
			return io.EOF
		}

		err := retry.Policy{
			MaxAttempts:     retry.Unlimited,
			ResetAfter:      time.Minute,      // a minute of health starts the waits afresh
			ReconnectAtOnce: true,             // no wait after the first drop
			MaxRetryAfter:   10 * time.Minute, // outlast a server's "come back later"
		}.Do(ctx, consume)

		var e *retry.Error
		require.ErrorAs(t, err, &e)
		assert.InDelta(t, 5.5, (e.Elapsed - 365*24*time.Hour).Minutes(), 0.5, "the one wait is the one that the server asked for")
	})
}
