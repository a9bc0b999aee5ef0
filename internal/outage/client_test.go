package outage_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrysql"
)

type operation = func(context.Context) error

// client describes a client of the server, from the inside out.
type client struct {
	through      string // "Do", "retryhttp" or "retrysql"
	attempts     int
	base, budget time.Duration
	patient      bool
	burst        int // of its Throttle; 0 for none
	throttleWait time.Duration
	paced        bool
	translate    string // a key of translations

	hedge string // "inside" its loop, "outside" it, or ""

	middle          bool // a second loop, for a request path
	middleTranslate string
}

var translations = map[string]func(error) error{
	"":        nil,
	"wrap":    func(err error) error { return fmt.Errorf("prices: %w", err) },
	"flatten": func(err error) error { return fmt.Errorf("prices: %v", err) },
	"mark":    func(err error) error { return retry.Mark(err, retry.ClassOverloaded) },
}

// connect returns one call to s, through a client with a Throttle and a Hedger of its own.
func (c client) connect(t *testing.T, s *server, shutdown <-chan struct{}) operation {
	p := retry.Policy{
		MaxAttempts: c.attempts, Backoff: retry.Exponential{Base: c.base}, Jitter: retry.NoJitter(), Budget: c.budget,
		Translate: translations[c.translate], Shutdown: shutdown,
	}
	if c.patient {
		p.MaxRetryAfter, p.Budget = 10*minute, 0
	}
	if c.burst > 0 {
		p.Throttle, p.ThrottleWait = retry.NewThrottle(c.burst, 0.1), c.throttleWait
	}
	if c.paced {
		p.Pacer = retry.NewPacer()
	}
	hedgers := map[string]*retryhedge.Hedger{c.hedge: {After: 20 * ms, Extra: 1}}

	var call operation
	switch c.through {
	case "retryhttp":
		call = get(&retryhttp.Transport{Base: s, Policy: p, Hedger: hedgers["inside"]})
	case "retrysql":
		db := sql.OpenDB(s)
		t.Cleanup(func() { assert.NoError(t, db.Close()) })
		call = func(ctx context.Context) error {
			return retrysql.Tx(ctx, p, db, nil, func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, "SELECT 1")
				return err
			})
		}
	default:
		call = retried(p, hedged(hedgers["inside"], get(s)))
	}
	call = hedged(hedgers["outside"], call)
	if c.middle {
		call = retried(retry.Policy{MaxAttempts: 2, Jitter: retry.NoJitter(), Translate: translations[c.middleTranslate]}, call)
	}
	return call
}

func get(transport http.RoundTripper) operation {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://prices.test/", nil)
		if err != nil {
			return err
		}
		resp, err := (&http.Client{Transport: transport}).Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.CheckResponse(resp)
	}
}

func retried(p retry.Policy, call operation) operation {
	return func(ctx context.Context) error { return p.Do(ctx, call) }
}

func hedged(h *retryhedge.Hedger, call operation) operation {
	return func(ctx context.Context) error {
		_, err := retryhedge.Do(ctx, h, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
		return err
	}
}
