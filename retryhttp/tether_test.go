package retryhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestAttemptsValuesReachBaseAndTheBodyOutlivesThem(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, set := range map[string]func(*retry.Policy){
			"no limit":         func(*retry.Policy) {},
			"Budget":           func(p *retry.Policy) { p.Budget = time.Hour },
			"AttemptTimeout":   func(p *retry.Policy) { p.AttemptTimeout = time.Hour },
			"the system clock": func(p *retry.Policy) { p.Clock, p.Backoff, p.Budget = nil, retry.Fixed(0), time.Hour },
			"a hook that cancels": func(p *retry.Policy) {
				var cancel context.CancelFunc
				p.BeforeAttempt = func(ctx context.Context, a retry.Attempt) context.Context {
					ctx, cancel = context.WithCancel(retry.WithAttempt(ctx, a))
					return ctx
				}
				p.AfterAttempt = func(context.Context, retry.Attempt) { cancel() }
			},
		} {
			numbers, proceed := make(chan string, 3), make(chan struct{})
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
				if numbers <- r.Header.Get("X-Attempt"); len(numbers) < 3 {
					reply(429)(w, r)
				} else {
					late(proceed)(w, r)
				}
			})
			s.transport.Policy.BeforeAttempt = retry.WithAttempt
			set(&s.transport.Policy)
			s.transport.Base = stub(func(req *http.Request) (*http.Response, error) {
				attempt, _ := retry.AttemptFrom(req.Context())
				req = req.Clone(req.Context())
				req.Header.Set("X-Attempt", strconv.Itoa(attempt.Number))
				return s.base.RoundTrip(req)
			})

			resp, err := s.client.Post(s.URL, "", nil)
			require.NoError(t, err, name)
			close(proceed)
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, errors.Join(err, resp.Body.Close()), name)
			assert.Equal(t, []string{"1", "2", "3", "late"}, []string{<-numbers, <-numbers, <-numbers, string(body)}, name)
		}
	})
}
