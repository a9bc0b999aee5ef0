package retrybatch_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retrytest"
)

func TestNoItemIsLostUnderRandomFaults(t *testing.T) {
	var done, failed, pending int
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 1))
		clock := retrytest.NewClock()
		ctx, cancel := context.WithCancel(t.Context())
		maybe := func(d time.Duration) time.Duration { return time.Duration(r.IntN(2)) * d }
		faultRate := r.Float64()
		fault := func(ctx context.Context) error {
			if r.IntN(60) == 0 {
				cancel()
			}
			if err := clock.Sleep(ctx, time.Duration(r.IntN(12))*time.Second); err != nil && r.IntN(2) == 0 {
				return err
			}
			if r.Float64() > faultRate {
				return nil
			}
			errs := []error{errFlaky, errFlaky, errFlaky, io.EOF, io.EOF, errBusy, errRejected, errLostAck}
			return errs[r.IntN(len(errs))]
		}

		items := r.Perm(r.IntN(20))
		original := slices.Clone(items)
		tries, finished := map[int]int{}, map[int]bool{}
		var parked []int
		var closes []*atomic.Int32
		report, err := retrybatch.Job[*atomic.Int32, int]{
			Policy: retry.Policy{
				Budget: maybe(3 * time.Minute), AttemptTimeout: maybe(time.Minute), ResetAfter: maybe(30 * time.Second),
				ReconnectAtOnce: r.IntN(2) == 0, Clock: clock, Rand: r.Float64,
			},
			Step: retry.Policy{AttemptTimeout: maybe(10 * time.Second), Budget: maybe(20 * time.Second)},
			Open: func(ctx context.Context) (*atomic.Int32, error) {
				if err := fault(ctx); err != nil {
					return nil, err
				}
				closes = append(closes, new(atomic.Int32))
				return closes[len(closes)-1], nil
			},
			Close: func(c *atomic.Int32) error { c.Add(1); return nil },
			Do: func(ctx context.Context, _ *atomic.Int32, item int) error {
				require.False(t, finished[item], "seed %d: a finished item was sent again", seed)
				tries[item]++
				err := fault(ctx)
				finished[item] = err == nil || errors.Is(err, retry.ErrOutcomeUnknown)
				return err
			},
			Park: func(ctx context.Context, item int, why error) error {
				require.NoError(t, ctx.Err(), "seed %d", seed)
				require.Error(t, why, "seed %d", seed)
				parked, finished[item] = append(parked, item), true
				return nil
			},
		}.Run(ctx, items)
		cancel()

		require.Equal(t, original, items, "seed %d", seed)
		require.ElementsMatch(t, items, slices.Concat(report.Done, parked, report.Pending), "seed %d", seed)
		require.Len(t, report.Failed, len(parked), "seed %d", seed)
		require.Equal(t, len(report.Done) == len(items), err == nil, "seed %d: %v", seed, err)
		for i, f := range report.Failed {
			require.Equal(t, []int{parked[i], tries[f.Item]}, []int{f.Item, f.Attempts}, "seed %d", seed)
		}
		for _, item := range items {
			require.NotEqual(t, finished[item], slices.Contains(report.Pending, item), "seed %d", seed)
		}
		for _, c := range closes {
			require.EqualValues(t, 1, c.Load(), "seed %d", seed)
		}
		done, failed, pending = done+len(report.Done), failed+len(parked), pending+len(report.Pending)
	}
	assert.Greater(t, min(done, failed, pending), 500, "the seeds should reach every ending")
}

func gaveUpOn(reason retry.Reason, err error) error {
	return &retry.Error{Reason: reason, Attempts: 1, Err: err}
}

func reasonOf(err error) retry.Reason {
	if e := new(retry.Error); errors.As(err, &e) {
		return e.Reason
	}
	return 0
}

func TestAThrottledOrShutDownClient(t *testing.T) {
	throttled, shutDown := gaveUpOn(retry.ReasonThrottled, errBusy), gaveUpOn(retry.ReasonShutdown, errFlaky)
	for name, tt := range map[string]struct {
		script        faults
		story, report string
		reason        retry.Reason
	}{
		"an outage that passes": {faults{"a": {throttled, nil}}, "(a)(abcd)", "abcd//", 0},
		"an outage parks only what was tried": {
			faults{"a": {throttled}, "b": {throttled}, "c": {throttled}, "d": {throttled}},
			"(a)(a)(b)(b)(c)!a!b!c", "/a2b2c1/d", retry.ReasonAttempts,
		},
		"a bad item blocks no other": {faults{"a": {throttled}}, "(a)(a)(bcda)(a)(a)(a)(a)!a", "bcd/a7/", retry.ReasonAttempts},
		"with Stop":                  {faults{"a": {retry.Stop(throttled), nil}}, "(a)(abcd)", "abcd//", 0},
		"with Permanent":             {faults{"a": {retry.Permanent(throttled)}}, "(a!abcd)", "bcd/a1/", retry.ReasonPermanent},
		"with an unknown outcome":    {faults{"a": {gaveUpOn(retry.ReasonThrottled, errLostAck)}}, "(a!a)(bcd)", "bcd/a1/", retry.ReasonPermanent},
		"in Open, for a while":       {faults{"open": {throttled, nil}}, "((abcd)", "abcd//", 0},
		"in Open, it parks nothing":  {faults{"open": {nil, throttled}, "a": {io.EOF}}, "(a)((((", "//abcd", retry.ReasonAttempts},
		"shut down in Do":            {faults{"b": {shutDown}}, "(ab)", "a//bcd", retry.ReasonShutdown},
		"shut down, outcome unknown": {faults{"b": {gaveUpOn(retry.ReasonShutdown, errLostAck)}}, "(ab!b)", "a/b1/cd", retry.ReasonShutdown},
		"shut down in Open":          {faults{"open": {nil, shutDown}, "a": {io.EOF}}, "(a)(", "//abcd", retry.ReasonShutdown},
	} {
		t.Run(name, func(t *testing.T) {
			for _, backoff := range []retry.Backoff{retry.Fixed(time.Second), retry.Fixed(time.Hour)} { // patient or not
				j, story, _ := scripted(tt.script)
				j.Policy.Backoff = backoff
				report, err := j.Run(t.Context(), strings.Split("abcd", ""))
				assert.Equal(t, tt.story, story.String())
				assert.Equal(t, tt.report, summary(report))
				assert.Equal(t, tt.reason, reasonOf(err))
			}
		})
	}
}

func TestAThrottleParksNoItemThatABusyServerSentAway(t *testing.T) {
	for want, failure := range map[string]error{"//ab": errBusy, "/a1/b": errFlaky} {
		for _, limits := range []retry.Policy{{MaxRetryAfter: time.Minute}, {Budget: time.Minute}} {
			j, _, _ := scripted(faults{"a": {gaveUpOn(retry.ReasonThrottled, retry.WithRetryAfter(failure, 5*time.Minute))}})
			j.Policy.MaxRetryAfter, j.Policy.Budget = limits.MaxRetryAfter, limits.Budget
			report, _ := j.Run(t.Context(), []string{"a", "b"})
			assert.Equal(t, want, summary(report))
		}
	}
}

func TestTheJobsClassifierSaysWhetherAThrottledClientsServerIsBusy(t *testing.T) {
	j, _, _ := scripted(faults{"a": {gaveUpOn(retry.ReasonThrottled, retry.WithRetryAfter(errFlaky, 5*time.Minute))}})
	j.Policy.MaxRetryAfter, j.Policy.Classify = time.Minute, retry.Match(retry.ClassOverloaded, errFlaky)
	report, _ := j.Run(t.Context(), []string{"a", "b"})
	assert.Equal(t, "//ab", summary(report))
}

func TestAnOpenThatIsThrottledUntilItsTimeLimitParksNothing(t *testing.T) {
	j, _, clock := scripted(faults{"open": {nil, gaveUpOn(retry.ReasonThrottled, errFlaky)}, "a": {io.EOF}})
	open := j.Open
	j.Policy.AttemptTimeout = time.Second
	j.Open = func(ctx context.Context) (int, error) {
		conn, err := open(ctx)
		if err != nil {
			require.Error(t, clock.Sleep(ctx, time.Hour)) // as in a Throttle's queue
		}
		return conn, err
	}
	report, err := j.Run(t.Context(), []string{"a", "b"})
	assert.Equal(t, "//ab", summary(report))
	assert.Equal(t, retry.ReasonAttempts, reasonOf(err))
}

func TestAClientsShutdownEndsTheJobWhateverTheClassifierSays(t *testing.T) {
	shutDown := gaveUpOn(retry.ReasonShutdown, errFlaky)
	for want, script := range map[string]faults{
		"/a1/bc": {"a": {shutDown}, "b": {shutDown}, "c": {shutDown}},
		"//abc":  {"open": {nil, shutDown}, "a": {io.EOF}},
	} {
		j, _, _ := scripted(script)
		j.Policy.Classify = retry.Match(retry.ClassPermanent, errFlaky)
		report, _ := j.Run(t.Context(), []string{"a", "b", "c"})
		assert.Equal(t, want, summary(report))
	}
}

func TestAClassifierSeesAThrottledClientAsOverloaded(t *testing.T) {
	throttled := gaveUpOn(retry.ReasonThrottled, errFlaky)
	for want, classify := range map[string]retry.Classifier{
		"ab//": retry.Only(retry.Classify),
		"//ab": retry.Match(retry.ClassPermanent, errFlaky),
	} {
		j, _, _ := scripted(faults{"open": {throttled, nil}, "a": {throttled, nil}})
		j.Policy.Classify = classify
		report, _ := j.Run(t.Context(), []string{"a", "b"})
		assert.Equal(t, want, summary(report))
	}
}

func TestShutdownEndsAJobAfterTheRunningItem(t *testing.T) {
	for name, tt := range map[string]struct {
		during        string // the item in which the channel closes
		result        error
		step          retry.Policy
		story, report string
		reason        retry.Reason
	}{
		"it succeeds":            {"b", nil, retry.Policy{}, "(ab)", "ab//c", retry.ReasonShutdown},
		"it was the last":        {"c", nil, retry.Policy{}, "(abc)", "abc//", 0},
		"it fails":               {"b", errFlaky, retry.Policy{}, "(ab)", "a//bc", retry.ReasonShutdown},
		"it drops the line":      {"b", io.EOF, retry.Policy{}, "(ab)", "a//bc", retry.ReasonShutdown},
		"it fails permanently":   {"b", errRejected, retry.Policy{}, "(ab!b)", "a/b1/c", retry.ReasonShutdown},
		"its outcome is unknown": {"b", errLostAck, retry.Policy{}, "(ab!b)", "a/b1/c", retry.ReasonShutdown},
		"the Step would repeat it": {
			"b", errors.Join(errFlaky, retry.ErrOutcomeUnknown), retry.Policy{RetryOutcomeUnknown: true}, "(ab!b)", "a/b1/c", retry.ReasonShutdown,
		},
		"a loop gives another reason": {"b", retry.WithRetryAfter(errFlaky, 48*time.Hour), retry.Policy{}, "(ab)", "a//bc", retry.ReasonRetryAfter},
	} {
		for _, onStep := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				j, story, clock := scripted(faults{tt.during: {tt.result}})
				shutdown, do := make(chan struct{}), j.Do
				if j.Step = tt.step; onStep {
					j.Step.Shutdown = shutdown
				} else {
					j.Policy.Shutdown, j.Step.Shutdown = shutdown, make(chan struct{})
				}
				j.Do = func(ctx context.Context, conn int, item string) error {
					if item == tt.during {
						close(shutdown)
					}
					require.NoError(t, ctx.Err())
					return do(ctx, conn, item)
				}
				report, err := j.Run(t.Context(), []string{"a", "b", "c"})
				assert.Equal(t, tt.story, story.String())
				assert.Equal(t, tt.report, summary(report))
				assert.Equal(t, tt.reason, reasonOf(err))
				assert.Empty(t, clock.Waits())
			})
		}
	}
}

func TestAJobThatIsShutDownOpensNoConnection(t *testing.T) {
	shutdown := make(chan struct{})
	close(shutdown)
	j, story, _ := scripted(nil)
	j.Policy.Shutdown = shutdown

	report, err := j.Run(t.Context(), []string{"a", "b"})
	assert.Empty(t, story.String())
	assert.Equal(t, "//ab", summary(report))
	assert.EqualError(t, err, "0 done, 0 failed, 2 pending: gave up after 0 attempts in 0s (shutting down): the job was shut down")
}

func TestAnEndlessJobWaitsAsLongAsAnEndlessLoop(t *testing.T) {
	later := retry.WithRetryAfter(errBusy, 10*time.Minute)
	j, _, _ := scripted(faults{"open": {later, nil}, "a": {later, nil}})
	j.Policy.Backoff, j.Policy.MaxAttempts, j.Policy.ResetAfter = nil, retry.Unlimited, time.Minute
	_, err := j.Run(t.Context(), []string{"a"})
	assert.NoError(t, err)
}
