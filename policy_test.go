package retry_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

type pickyPlugin struct {
	retry.Backoff
	retry.Jitter
}

func (pickyPlugin) Validate() error { return errOther }

func TestInvalidPolicyIsRefusedByName(t *testing.T) {
	for text, p := range map[string]retry.Policy{
		"MaxAttempts is -2":                 {MaxAttempts: -2},
		"MaxDelay is -1s":                   {MaxDelay: -sec},
		"ResetAfter is -1s":                 {ResetAfter: -sec},
		"MaxRetryAfter is -1s":              {MaxRetryAfter: -sec},
		"Budget is -1s":                     {Budget: -sec},
		"AttemptTimeout is -1s":             {AttemptTimeout: -sec},
		"WarnAfter is -1s":                  {WarnAfter: -sec},
		"ThrottleWait is -1s":               {ThrottleWait: -sec},
		"ThrottleWait is 1s":                {ThrottleWait: sec},
		"AttemptTimeout is 1s":              {AttemptTimeout: sec, ResetAfter: sec},
		"Backoff: Fixed is -1s":             {Backoff: retry.Fixed(-sec)},
		"Backoff: Fixed(0)":                 {Backoff: retry.Fixed(0), MaxAttempts: retry.Unlimited},
		"Backoff: Steps is empty":           {Backoff: retry.Steps{}},
		"Steps ends in 0":                   {Backoff: retry.Steps{sec, 0}, MaxAttempts: retry.Unlimited},
		"Steps[0] is -1s":                   {Backoff: &retry.Steps{-sec}},
		"*retry.Fixed is nil":               {Backoff: (*retry.Fixed)(nil)},
		"Steps[1] is -1s":                   {Backoff: retry.Steps{sec, -sec}},
		"Base is -1s":                       {Backoff: retry.Exponential{Base: -sec}},
		"OverloadBase is -1s":               {Backoff: &retry.Exponential{OverloadBase: -sec}},
		"Factor is 0.5":                     {Backoff: retry.Exponential{Factor: 0.5}},
		"Factor is NaN":                     {Backoff: retry.Exponential{Factor: math.NaN()}},
		"Factor is +Inf":                    {Backoff: retry.Exponential{Factor: math.Inf(1)}},
		"*retry.Exponential is nil":         {Backoff: (*retry.Exponential)(nil)},
		"Backoff: retry.BackoffFunc is nil": {Backoff: retry.BackoffFunc(nil)},
		"Backoff: other":                    {Backoff: pickyPlugin{}},
		"Jitter: the range is 2 to 1":       {Jitter: retry.RangedJitter(2, 1)},
		"Jitter: the range is -1 to 1":      {Jitter: retry.RangedJitter(-1, 1)},
		"Jitter: the range is 0 to NaN":     {Jitter: retry.RangedJitter(0, math.NaN())},
		"Jitter: retry.JitterFunc is nil":   {Jitter: retry.JitterFunc(nil)},
		"Jitter: other":                     {Jitter: pickyPlugin{}},
		"Throttle has burst 0 and ratio 0":  {Throttle: &retry.Throttle{}},
		"burst -1 and ratio 0.1":            {Throttle: retry.NewThrottle(-1, 0.1)},
		"burst 1 and ratio NaN":             {Throttle: retry.NewThrottle(1, math.NaN())},
		"burst 1 and ratio -1":              {Throttle: retry.NewThrottle(1, -1)},
	} {
		t.Run(text, func(t *testing.T) {
			p.OnGiveUp = func(context.Context, *retry.Error) error { panic("a hook ran") }
			for _, err := range []error{p.Validate(), p.Do(t.Context(), func(context.Context) error { panic("fn ran") })} {
				require.ErrorIs(t, err, retry.ErrInvalidPolicy)
				require.ErrorContains(t, err, text)
				assert.Equal(t, retry.ClassPermanent, retry.Classify(err))
			}
			assert.Empty(t, p.Schedule().Rows)
		})
	}
}

func TestLongestDurationsAreValidAndHarmless(t *testing.T) {
	p := retry.Policy{MaxDelay: longest, MaxRetryAfter: longest, Budget: longest, AttemptTimeout: longest, WarnAfter: longest}
	assert.NoError(t, playErrors(p, errFlaky, errFlaky, nil).err)
	p.Jitter = retry.FullJitter()
	gaveUp(t, playErrors(p, errFlaky, retry.WithRetryAfter(errFlaky, longest)).err, retry.ReasonBudget)
}

func TestLongestHintThatIsHonoured(t *testing.T) {
	for hint, p := range map[time.Duration]retry.Policy{
		minute:     {Backoff: retry.Fixed(sec)},
		2 * minute: {MaxRetryAfter: 2 * minute, MaxDelay: hour},
		5 * minute: {Backoff: retry.Exponential{Base: 10 * sec}},
		hour:       {MaxDelay: hour},
	} {
		require.NoError(t, playErrors(p, retry.WithRetryAfter(errFlaky, hint), nil).err)
		tr := playErrors(p, retry.WithRetryAfter(errFlaky, hint+1), nil)
		gaveUp(t, tr.err, retry.ReasonRetryAfter)
		assert.Zero(t, tr.ended)
	}
}

// The loop has fast paths, each behind a list of the fields that rule it out. These
// tests run on the system clock, as an injected one is among those fields.

// fieldCase shows one field at work.
type fieldCase struct {
	steps []step
	set   func(p *retry.Policy, say func(string))
	want  string // in the story with the field, and not in the story without it

	needs func(*retry.Policy, func(string)) // what the field means nothing without
}

// story runs the steps, of which the last repeats, and tells what happened.
func (c fieldCase) story(t *testing.T, p retry.Policy, withField bool) (text string) {
	synctest.Test(t, func(t *testing.T) {
		start, n := time.Now(), 0
		say := func(s string) { text += s + " " }
		if c.needs != nil {
			c.needs(&p, say)
		}
		if withField {
			c.set(&p, say)
		}
		err := p.Do(t.Context(), func(ctx context.Context) error {
			s := c.steps[min(n, len(c.steps)-1)]
			n++
			say(fmt.Sprint("#", n, "@", time.Since(start)))
			select {
			case <-time.After(s.takes):
				return s.err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		say(fmt.Sprint("=", err))
	})
	return text
}

type sayWriter func(string)

func (say sayWriter) Write(p []byte) (int, error) { say(string(p)); return len(p), nil }

type sayClock struct {
	*retrytest.Clock
	say func(string)
}

func (c sayClock) Now() time.Time { c.say("clock"); return c.Clock.Now() }

func fieldCases() map[string][]fieldCase {
	type (
		policy  = retry.Policy
		attempt = retry.Attempt
		ctx     = context.Context
		sayer   = func(string)
	)
	works, fails, slow := []step{{}}, []step{{err: errFlaky}}, []step{{takes: hour}}
	recovers := []step{{err: errFlaky}, {}}
	onWarn := func(p *policy, say sayer) { p.OnWarn = func(ctx, attempt) { say("warned") } }
	warnAfter := func(p *policy, _ sayer) { p.WarnAfter = sec }
	noJitter := func(p *policy, _ sayer) { p.Jitter = retry.NoJitter() }
	oneSecond := func(p *policy, _ sayer) { p.Backoff = retry.Fixed(sec) }
	return map[string][]fieldCase{
		"MaxAttempts": {{steps: fails, want: "after 2 attempts", set: func(p *policy, _ sayer) { p.MaxAttempts = 2 }}},
		"Backoff":     {{steps: recovers, want: "#2@1m", set: func(p *policy, _ sayer) { p.Backoff = retry.Fixed(75 * sec) }, needs: noJitter}},
		"MaxDelay":    {{steps: recovers, want: "#2@1ns", set: func(p *policy, _ sayer) { p.MaxDelay = 1 }, needs: func(p *policy, _ sayer) { p.Backoff, p.Jitter = nil, retry.NoJitter() }}},
		"Jitter":      {{steps: recovers, want: "#2@1s ", set: noJitter, needs: oneSecond}},
		"Rand":        {{steps: recovers, want: "#2@500ms", set: func(p *policy, _ sayer) { p.Rand = func() float64 { return 0 } }, needs: oneSecond}},
		"ResetAfter": {{
			steps: []step{{hour, errFlaky}, {hour, errFlaky}, {0, errFlaky}}, want: "#6",
			set: func(p *policy, _ sayer) { p.ResetAfter = minute },
		}},
		"ReconnectAtOnce": {{steps: []step{{err: io.EOF}, {}}, want: "#2@0s", set: func(p *policy, _ sayer) { p.ReconnectAtOnce = true }, needs: oneSecond}},
		"MaxRetryAfter":   {{steps: []step{{err: retry.WithRetryAfter(errFlaky, 2*sec)}}, want: "too long", set: func(p *policy, _ sayer) { p.MaxRetryAfter = sec }}},
		"Budget": {
			{steps: slow, want: "in 1m0s (budget", set: func(p *policy, _ sayer) { p.Budget = minute }},
			{steps: []step{{err: errFlaky}, slow[0]}, want: "in 1m0s (budget", set: func(p *policy, _ sayer) { p.Budget = minute }},
		},
		"AttemptTimeout": {{steps: slow, want: "#5", set: func(p *policy, _ sayer) { p.AttemptTimeout = minute }}},
		"Throttle":       {{steps: fails, want: "throttled", set: func(p *policy, _ sayer) { p.Throttle = retry.NewThrottle(1, 0) }}},
		"ThrottleWait": {{
			steps: fails, want: "#5", set: func(p *policy, _ sayer) { p.ThrottleWait = hour },
			needs: func(p *policy, _ sayer) { p.Throttle = retry.NewThrottle(1, 0) },
		}},
		"Pacer":    {{steps: works, want: "#1@50ms", set: func(p *policy, _ sayer) { p.Pacer = flood(nil) }}},
		"Shutdown": {{steps: fails, want: "1 attempt in 0s (shutting down)", set: func(p *policy, _ sayer) { p.Shutdown = closedChannel() }}},
		"OnGiveUp": {{steps: fails, want: "parked", set: func(p *policy, say sayer) {
			p.OnGiveUp = func(ctx, *retry.Error) error { say("parked"); return nil }
		}}},
		"WarnAfter": {{steps: []step{{minute, errFlaky}}, want: "warned #2", set: warnAfter, needs: onWarn}},
		"OnWarn":    {{steps: []step{{minute, errFlaky}}, want: "warned #2", set: onWarn, needs: warnAfter}},
		"Classify":  {{steps: fails, want: "permanent", set: func(p *policy, _ sayer) { p.Classify = retry.Only(nil) }}},
		"Translate": {{steps: fails, want: "other", set: func(p *policy, _ sayer) { p.Translate = func(error) error { return errOther } }}},
		"RetryOutcomeUnknown": {{
			steps: []step{{err: retry.ErrOutcomeUnknown}}, want: "#5",
			set: func(p *policy, _ sayer) { p.RetryOutcomeUnknown = true },
		}},
		"BeforeAttempt": {{steps: works, want: "before #1", set: func(p *policy, say sayer) {
			p.BeforeAttempt = func(ctx, attempt) ctx { say("before"); return nil }
		}}},
		"AfterAttempt": {{steps: works, want: "after =", set: func(p *policy, say sayer) { p.AfterAttempt = func(ctx, attempt) { say("after") } }}},
		"OnRetry": {{steps: recovers, want: "retrying #2", set: func(p *policy, say sayer) {
			p.OnRetry = func(ctx, attempt, time.Duration) { say("retrying") }
		}}},
		"OnSuccess": {{steps: []step{{takes: sec}}, want: "took 1s", set: func(p *policy, say sayer) {
			p.OnSuccess = func(_ ctx, a attempt) { say(fmt.Sprint("took ", a.Duration)) }
		}}},
		"Name":   {{steps: fails, want: "=upload: ", set: func(p *policy, _ sayer) { p.Name = "upload" }}},
		"Logger": {{steps: recovers, want: "msg=recovered", set: func(p *policy, say sayer) { p.Logger = slog.New(slog.NewTextHandler(sayWriter(say), nil)) }}},
		"Clock":  {{steps: works, want: "clock #1", set: func(p *policy, say sayer) { p.Clock = sayClock{retrytest.NewClock(), say} }}},
	}
}

func TestEachFieldWorksWhenItIsTheOnlyOneSet(t *testing.T) {
	cases := fieldCases()
	for _, field := range reflect.VisibleFields(reflect.TypeFor[retry.Policy]()) {
		assert.NotEmpty(t, cases[field.Name], "Policy.%s has no case", field.Name)
		for _, c := range cases[field.Name] {
			for _, base := range []retry.Policy{{}, {Backoff: retry.Fixed(0)}} { // a retry with no wait has its own fast path
				assert.Contains(t, c.story(t, base, true), c.want, field.Name)
				assert.False(t, strings.Contains(c.story(t, base, false), c.want), "%s is not what makes %q", field.Name, c.want)
			}
		}
	}
}

func TestZeroMaxAttemptsAllowsEveryStep(t *testing.T) {
	seven := retry.Steps{1, 2, 3, 4, 5, 6, 7}
	for _, backoff := range []retry.Backoff{seven, &seven} {
		assert.EqualValues(t, seven, playErrors(retry.Policy{Backoff: backoff}, errFlaky).waits)
		assert.Len(t, playErrors(retry.Policy{Backoff: backoff, MaxAttempts: 3}, errFlaky).starts, 3)
	}
	assert.Len(t, playErrors(retry.Policy{Backoff: seven[:2]}, errFlaky).starts, 5)
}
