package outage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// scenario is an outage, a client, and the waits of whatever calls that client.
type scenario struct {
	*rand.Rand
	server *server
	client client
	outer  retry.Policy
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func drawScenario(seed uint64) scenario {
	r := rand.New(rand.NewPCG(seed, 0))
	s := scenario{Rand: r}
	s.server = &server{
		outage:   oneOf(r, 500*ms, 2500*ms, 10*sec, 40*sec),
		fault:    oneOf(r, refuses, hangsUp, 429, 500, 502, 503),
		pushback: r.IntN(3) == 0,
	}
	s.client = client{
		through:  oneOf(r, "Do", "retryhttp", "retrysql"),
		attempts: oneOf(r, 2, 3, 5), base: oneOf(r, 50*ms, sec), budget: oneOf(r, 0, 2*sec), patient: r.IntN(5) == 0,
		burst: oneOf(r, 0, 1, 3, 10), throttleWait: oneOf(r, 0, 0, 300*ms, 5*sec), paced: r.IntN(3) == 0,
		translate: oneOf(r, "", "", "wrap", "flatten", "mark"),
		hedge:     oneOf(r, "", "inside", "outside"),
		middle:    r.IntN(2) == 0, middleTranslate: oneOf(r, "", "wrap", "flatten", "mark"),
	}
	s.outer = retry.Policy{
		Backoff: oneOf[retry.Backoff](r, nil, retry.Fixed(2*sec), retry.Steps{0, sec, 10 * sec}, retry.Exponential{Base: 200 * ms}),
		Jitter:  retry.NoJitter(),
	}
	// As few attempts as outlast the outage, so that one which is wasted shows.
	for s.outer.MaxAttempts = 2; lastAttempt(s.outer) <= s.server.outage; {
		s.outer.MaxAttempts++
	}
	// An allow-list rightly refuses an error whose cause has been flattened into text.
	if r.IntN(3) == 0 && s.client.translate != "flatten" && s.client.middleTranslate != "flatten" {
		s.outer.Classify = retry.Only(retry.Classify)
	}
	return s
}

func lastAttempt(p retry.Policy) time.Duration {
	rows := p.Schedule().Rows
	return rows[len(rows)-1].At
}

// eachScenario runs check on seeded scenarios. It gives check a way to connect a
// client, and requires that the Throttle refused calls in a good share of them.
func eachScenario(t *testing.T, check func(t *testing.T, s scenario, connect func(shutdown <-chan struct{}) operation)) {
	const seeds = 400
	throttled := 0
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := drawScenario(seed)
				defer func() {
					if t.Failed() {
						t.Logf("server: %v\nclient: %+v\nouter waits: %v", s.server, s.client, s.outer.Schedule())
					}
				}()
				var refused atomic.Bool
				watched := func(ctx context.Context) context.Context {
					return retry.WithGiveUpHook(ctx, func(e *retry.Error) {
						if e.Reason == retry.ReasonThrottled {
							refused.Store(true)
						}
					})
				}
				s.server.start()
				check(t, s, func(shutdown <-chan struct{}) operation {
					call := s.client.connect(t, s.server, shutdown)
					return func(ctx context.Context) error { return call(watched(ctx)) }
				})
				if refused.Load() {
					throttled++
				}
			})
		})
	}
	assert.Greater(t, throttled, seeds/10, "too few scenarios emptied the Throttle")
}

func TestAnOutageDeadLettersNoMessage(t *testing.T) {
	eachScenario(t, func(t *testing.T, s scenario, connect func(<-chan struct{}) operation) {
		s.outer.MaxRetryAfter, s.outer.Budget = oneOf(s.Rand, 0, 5*minute), oneOf(s.Rand, 0, 24*time.Hour)
		assert.Empty(t, runWorker(t.Context(), s.outer, connect(nil)))
	})
}

func TestADeployDuringAnOutageDeadLettersNoMessage(t *testing.T) {
	eachScenario(t, func(t *testing.T, s scenario, connect func(<-chan struct{}) operation) {
		s.outer.MaxAttempts++  // for the delivery that the deploy interrupts
		s.outer.Classify = nil // a classifier's verdict on a cancellation would stand

		stopping, stop := context.WithTimeout(t.Context(), oneOf(s.Rand, ms, 30*ms, 400*ms, 3*sec))
		defer stop()
		running, cancel := context.WithCancel(t.Context())
		defer cancel()
		deadline, _ := stopping.Deadline()
		defer time.AfterFunc(time.Until(deadline)+oneOf(s.Rand, 0, 10*ms, sec), cancel).Stop()

		old, fresh := connect(oneOf(s.Rand, nil, stopping.Done())), connect(nil)
		assert.Empty(t, runWorker(t.Context(), s.outer, func(ctx context.Context) error {
			if time.Now().Before(deadline) {
				return old(running)
			}
			return fresh(ctx)
		}))
	})
}

func TestAnOutageEndsNoEndlessLoop(t *testing.T) {
	eachScenario(t, func(t *testing.T, s scenario, connect func(<-chan struct{}) operation) {
		s.outer.MaxAttempts, s.outer.ReconnectAtOnce = retry.Unlimited, s.IntN(2) == 0
		if s.IntN(2) == 0 {
			s.outer.ResetAfter = minute
		} else {
			s.outer.MaxRetryAfter = 5 * minute
		}
		assert.Empty(t, runConsumers(t.Context(), s.outer, connect(nil)))
	})
}

func TestAnOutageParksNoItemOfABatch(t *testing.T) {
	eachScenario(t, func(t *testing.T, s scenario, connect func(<-chan struct{}) operation) {
		if s.server.pushback && (s.server.fault == 500 || s.server.fault == 502) {
			s.server.fault = http.StatusServiceUnavailable // see TestPushbackEndsABatch
		}
		s.outer.MaxRetryAfter = oneOf(s.Rand, 0, 10*minute)
		call, toConnect := connect(nil), s.IntN(4) == 0
		var others sync.WaitGroup // a batch alone, one item at a time, seldom empties a Throttle
		defer others.Wait()
		for range oneOf(s.Rand, 0, items) {
			others.Go(func() { _ = call(t.Context()) })
		}
		time.Sleep(100 * ms)

		report, err := runBatch(t.Context(), s.outer, call, items, toConnect)

		require.Empty(t, report.Failed)
		if s.server.pushback && s.outer.MaxRetryAfter == 0 { // which may leave them for the next run
			assert.Len(t, append(report.Done, report.Pending...), items)
		} else {
			assert.Len(t, report.Done, items, err)
		}
	})
}
