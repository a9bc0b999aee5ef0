package main

import (
	"context"
	"image/color"
	"net/http"
	"sync"
	"testing"
	"time"
	_ "unsafe" // for go:linkname

	"github.com/cristalhq/hedgedhttp"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/bench/sim"
	"github.com/retry/retry/retryhedge"
)

type operation = func(context.Context) error

// hedgers are the libraries, each aimed at 2 % more calls as far as its settings
// allow. failsafe-go learns from as many calls as retryhedge does. The fixed delay
// is the best for the healthy server: just above its usual latency.
var hedgers = []struct {
	name  string
	color color.Color
	build func(*testing.T) sim.Hedge
}{
	{"no hedging", grey, func(*testing.T) sim.Hedge {
		return func(ctx context.Context, send operation) error { return send(ctx) }
	}},
	{"hedgedhttp, fixed 13 ms", grey, hedgedHTTP},
	{"failsafe-go, learned", grey, func(*testing.T) sim.Hedge {
		return failsafeHedge(hedgepolicy.NewWithDelayQuantile[struct{}](0.98, 1000, 250))
	}},
	{"failsafe-go, learned, budget", grey, func(*testing.T) sim.Hedge {
		limit := budget.NewBuilder().WithMaxRate(0.02).Build()
		return failsafeHedge(hedgepolicy.NewBuilderWithDelayQuantile[struct{}](0.98, 1000, 250).WithBudget(limit).Build())
	}},
	{"retryhedge", blue, func(*testing.T) sim.Hedge {
		h := &retryhedge.Hedger{Extra: 0.02}
		return func(ctx context.Context, send operation) error {
			_, err := retryhedge.Do(ctx, h, func(ctx context.Context) (struct{}, error) { return struct{}{}, send(ctx) })
			return err
		}
	}},
}

func failsafeHedge(policy hedgepolicy.HedgePolicy[struct{}]) sim.Hedge {
	executor := failsafe.With(policy)
	return func(ctx context.Context, send operation) error {
		return executor.WithContext(ctx).RunWithExecution(func(e failsafe.Execution[struct{}]) error { return send(e.Context()) })
	}
}

// hedgedhttp keeps idle goroutines on a channel, and timers in a pool, for the
// whole process. Virtual time needs both to be made inside its synctest bubble.
var (
	//go:linkname hedgedHTTPTasks github.com/cristalhq/hedgedhttp.taskQueue
	hedgedHTTPTasks chan func()
	//go:linkname hedgedHTTPTimers github.com/cristalhq/hedgedhttp.timerPool
	hedgedHTTPTimers sync.Pool
)

func hedgedHTTP(t *testing.T) sim.Hedge {
	hedgedHTTPTasks, hedgedHTTPTimers = make(chan func()), sync.Pool{New: hedgedHTTPTimers.New}
	t.Cleanup(func() { time.Sleep(time.Minute) }) // its idle goroutines end after 10 s

	client, err := hedgedhttp.New(hedgedhttp.Config{Transport: sender{}, Upto: 2, Delay: 13 * time.Millisecond})
	require.NoError(t, err)
	return func(ctx context.Context, send operation) error {
		resp, err := client.RoundTrip(new(http.Request).WithContext(context.WithValue(ctx, sender{}, send)))
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
}

// sender is a transport that runs the operation which it finds in the request's context.
type sender struct{}

func (sender) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := req.Context().Value(sender{}).(operation)(req.Context()); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
