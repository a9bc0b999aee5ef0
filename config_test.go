package retry_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func configOf(t *testing.T, text string) (c retry.Config) {
	t.Helper()
	require.NoError(t, c.Set(text))
	return c
}

func TestConfigIsLaidOverThePolicy(t *testing.T) {
	shared := &retry.Exponential{Base: sec, OverloadBase: minute}
	for text, tt := range map[string]struct{ over, want retry.Policy }{
		"": {retry.Unattended(), retry.Unattended()},
		"max_attempts=3,base=100ms,overload_base=1s,factor=1.5,max_delay=2s,jitter=equal,reset_after=3s,max_retry_after=4s," +
			"budget=5s,attempt_timeout=6s,warn_after=7s,throttle_wait=8s,reconnect_at_once=true,throttle_burst=9,throttle_ratio=0.5": {
			retry.Policy{Name: "kept"}, retry.Policy{
				Name: "kept", MaxAttempts: 3, Backoff: retry.Exponential{Base: 100 * ms, OverloadBase: sec, Factor: 1.5},
				MaxDelay: 2 * sec, Jitter: retry.EqualJitter(), ResetAfter: 3 * sec, MaxRetryAfter: 4 * sec, Budget: 5 * sec,
				AttemptTimeout: 6 * sec, WarnAfter: 7 * sec, ThrottleWait: 8 * sec, ReconnectAtOnce: true, Throttle: retry.NewThrottle(9, 0.5),
			},
		},
		" Max-Attempts = -1 , JITTER=Full , budget = 1M 30 S,": {want: retry.Policy{MaxAttempts: -1, Jitter: retry.FullJitter(), Budget: 90 * sec}},
		"budget=0,warn_after=0s,reconnect_at_once=False":       {over: retry.Policy{Budget: sec, WarnAfter: sec, ReconnectAtOnce: true}},

		"base=200s":        {retry.Policy{Backoff: retry.Fixed(sec)}, retry.Policy{Backoff: retry.Exponential{Base: 200 * sec}}},
		"factor=3":         {retry.Policy{Backoff: shared}, retry.Policy{Backoff: retry.Exponential{Base: sec, OverloadBase: minute, Factor: 3}}},
		"steps=0 / 5s":     {retry.Policy{Backoff: shared}, retry.Policy{Backoff: retry.Steps{0, 5 * sec}}},
		"throttle_burst=4": {want: retry.Policy{Throttle: retry.NewThrottle(4, 0.1)}},
		"throttle_burst=5": {retry.Policy{Throttle: retry.NewThrottle(1, 0.3)}, retry.Policy{Throttle: retry.NewThrottle(5, 0.3)}},

		"throttle_burst=6,throttle_ratio=0": {want: retry.Policy{Throttle: retry.NewThrottle(6, 0)}},
	} {
		got, err := configOf(t, text).Apply(tt.over)
		require.NoError(t, err, text)
		assert.Equal(t, tt.want, got, text)
	}
	assert.Zero(t, shared.Factor, "the caller's Backoff is not written to")
}

func TestEachMistakeInAConfigGivesOneMessage(t *testing.T) {
	const unit = "want a duration with a unit, such as 250ms, 30s, 5m or 1h"
	for text, want := range map[string]string{
		"max_attempts=0":                     "max_attempts is 0; want 1 for no retries, more than that, or -1 for no limit",
		"base=1000":                          `base is "1000"; ` + unit,
		"budget=1 30s":                       `budget is "1 30s"; ` + unit,
		"base=1s 5s":                         `base is "1s 5s"; want one duration, with the larger units first, such as 1m 30s`,
		"steps=1s 5s 30s":                    `steps[0] is "1s 5s 30s"; want one duration for each step, as in steps=1s/5s/1m30s or, in a file, [1s, 5s, 1m30s]`,
		"warn_after=-1s":                     `warn_after is "-1s"; want a duration that is not negative`,
		"max_delay=0":                        `max_delay is "0"; want more than 0, or no such key for the default`,
		"max_retry_after=0s":                 `max_retry_after is "0s"; want more than 0, or no such key for the default`,
		"base=1s,factor=0":                   "factor is 0; want a finite number of 1 or more",
		"factor=nan":                         "factor is NaN; want a finite number of 1 or more",
		"factor=3":                           `factor is "3"; want base as well, since the policy's Backoff is a retry.Fixed`,
		"jitter=%s":                          `jitter is "%s"; want ranged, full, equal, decorrelated or none`,
		"steps=1s/5,max_attempts=-1":         `steps[1] is "5"; ` + unit,
		"steps=1s,factor=2":                  `steps is "1s"; want either that or factor ("2"), not both`,
		"steps=1s/0,max_attempts=-1":         "max_attempts is -1; want a limit, or steps that do not end in 0: waits of [1s 0s] would spin",
		"throttle_ratio=0.2":                 "throttle_ratio is 0.2; want throttle_burst as well",
		"throttle_burst=1,throttle_ratio=-1": "throttle_ratio is -1; want a finite number of 0 or more",
		"throttle_burst=0,throttle_wait=1s":  "throttle_burst is 0; want 1 or more",
		"throttle_wait=1s":                   "throttle_wait is 1s; want throttle_burst as well, since the policy has no Throttle",
		"attempt_timeout=1s":                 "attempt_timeout is 1s; want 0, or more than reset_after, which is 1m0s",
		"base=0,budget=soon":                 `base is "0"; want more than 0, or no such key for the default` + "\n" + `budget is "soon"; ` + unit,
	} {
		p := retry.Policy{Backoff: retry.Fixed(sec), ResetAfter: minute}
		got, err := configOf(t, text).Apply(p)
		require.ErrorIs(t, err, retry.ErrInvalidPolicy, text)
		assert.EqualError(t, err, "retry: invalid policy: "+want, text)
		assert.Equal(t, p, got, text)
	}
	_, err := retry.Config{}.Apply(retry.Policy{Budget: -sec})
	assert.ErrorContains(t, err, "Budget is -1s")
}

func TestAListIsNeverAddedUpToOneStep(t *testing.T) {
	for _, list := range []string{
		"1s 5s 30s", "30s 5s 1s", "1s 1s", "500ms 1s", "30s 1m", "1 s 5 s", "1S 5S", "1s .5s", "1s 0s", "1µs 5us",
		"1m 30s 5m", "1m30s 5s", "30s 1m30s", "1h 30m 10m", "1m 90s", "1s 1500ms",
		"1s\t5s", "1s\n5s\n", "1s\u00a05s", "1s, 5s", "1s;5s", "1s | 5s", "1s/5s", "[1s 5s]", "1s - 5s",
	} {
		_, err := retry.Config{Steps: []string{"0", list}}.Apply(retry.Policy{})
		require.ErrorIs(t, err, retry.ErrInvalidPolicy, list)
		assert.ErrorContains(t, err, fmt.Sprintf("steps[1] is %q; want ", list))
	}
}

func TestAStepMayHaveSeveralUnits(t *testing.T) {
	for text, want := range map[string]retry.Steps{
		"1m 30s":             {90 * sec},
		"1 M 30 S / 5s":      {90 * sec, 5 * sec},
		"1h 0m 5s 250ms":     {hour + 5*sec + 250*ms},
		"1h30m 15s/1s 500ms": {90*minute + 15*sec, 1500 * ms},
		"1m90s":              {150 * sec},
	} {
		p, err := configOf(t, "steps="+text).Apply(retry.Policy{})
		require.NoError(t, err, text)
		assert.Equal(t, want, p.Backoff, text)
	}
}

func TestConfigThatCannotMeanWhatItSaysNamesBothKeys(t *testing.T) {
	for _, tt := range []struct {
		text string
		over retry.Policy
		want string // empty if it is accepted
	}{
		{"base=100m,budget=2s", retry.Policy{}, "budget is 2s; want more, or a shorter first wait in base: with at least 50m0s, no retry fits"},
		{"budget=500ms", retry.Policy{}, "budget is 500ms; want more, or a shorter first wait in base"},
		{"steps=1m", retry.Policy{Budget: sec}, "budget is 1s; want more, or a shorter first wait in steps"},
		{"budget=501ms", retry.Policy{}, ""},
		{"base=100m,budget=2s,jitter=full", retry.Policy{}, ""},
		{"base=100m,budget=2s,max_attempts=1", retry.Policy{}, ""},
		{"base=100m,budget=2s,reconnect_at_once=true", retry.Policy{}, ""},
		{"base=100m,budget=unlimited", retry.Policy{Budget: sec}, ""},
		{"max_attempts=3", retry.Policy{Budget: ms}, ""},

		{"steps=1m/2h", retry.Unattended(), `steps[1] is "2h"; want max_delay as well, since the policy's is 8m0s`},
		{"base=9m", retry.Unattended(), `base is "9m"; want max_delay as well`},
		{"overload_base=9m", retry.Unattended(), `overload_base is "9m"; want max_delay as well`},
		{"base=8m", retry.Unattended(), ""},
		{"base=9m,max_delay=1m", retry.Unattended(), ""},

		{"steps=1s/2s/3s", retry.Policy{MaxAttempts: 3}, `steps is "1s/2s/3s"; want max_attempts as well, since they need 4 attempts and the policy allows 3`},
		{"steps=1s/2s", retry.Policy{MaxAttempts: 3}, ""},
		{"steps=1s/2s/3s,max_attempts=2", retry.Policy{MaxAttempts: 3}, ""},
		{"steps=1s/2s/3s", retry.Policy{MaxAttempts: retry.Unlimited}, ""},
	} {
		if _, err := configOf(t, tt.text).Apply(tt.over); tt.want == "" {
			assert.NoError(t, err, tt.text)
		} else {
			assert.ErrorContains(t, err, tt.want, tt.text)
		}
	}
}
