package retry_test

import (
	"fmt"
	"reflect"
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

func TestSetAddsAndUnsets(t *testing.T) {
	c := configOf(t, "max_attempts=3,base=1s,steps=1s")
	before := c
	require.NoError(t, c.Set("max_attempts=4,base=,steps=,budget=2s"))
	assert.Equal(t, "max_attempts=4,budget=2s", c.String())
	assert.Equal(t, "max_attempts=3,base=1s,steps=1s", before.String(), "a copy is not written to")
	assert.Empty(t, (*retry.Config)(nil).String())
}

func TestSetChangesNothingOnAnError(t *testing.T) {
	for text, want := range map[string]string{
		"attempts=3":            `unknown key "attempts"; want one of max_attempts, base, overload_base,`,
		"steps=1s,5s":           `"5s" has no value; want key=value`,
		"max_attempts=many":     `max_attempts is "many"; want a whole number`,
		"factor=x2":             `factor is "x2"; want a number`,
		"reconnect_at_once=yes": `reconnect_at_once is "yes"; want true or false`,
	} {
		c := configOf(t, "max_attempts=3")
		err := c.Set("budget=1s," + text)
		require.ErrorIs(t, err, retry.ErrInvalidPolicy)
		require.ErrorContains(t, err, want)
		assert.Equal(t, "max_attempts=3", c.String())
	}
}

// It fills the fields by reflection, so that it also finds one that Set does not know.
func TestSetReadsBackWhatStringWrote(t *testing.T) {
	for seed := range uint64(500) {
		r := seeded(seed)
		var c, back retry.Config
		fields := reflect.ValueOf(&c).Elem()
		for i := range fields.NumField() {
			n, x, yes, d := r.IntN(100)-1, r.ExpFloat64(), r.IntN(2) == 0, upTo(r, hour).String()
			for _, value := range []reflect.Value{
				reflect.ValueOf(&n), reflect.ValueOf(&x), reflect.ValueOf(&yes), reflect.ValueOf(d), reflect.ValueOf([]string{d, "0"}),
			} {
				if value.Type() == fields.Field(i).Type() && r.IntN(2) == 0 {
					fields.Field(i).Set(value)
				}
			}
		}
		require.NoError(t, back.Set(c.String()), "seed %d", seed)
		require.Equal(t, c, back, "seed %d", seed)
	}
}

func FuzzConfigSet(f *testing.F) {
	for _, seed := range []string{"", "max_attempts=3,base=100ms", "steps=1s/ /5s", " Jitter = Full ", "factor=NaN", "a=b=c,,", "budget=9999999h", "steps=1m 30s 5 s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c, back retry.Config
		if c.Set(text) != nil {
			require.Zero(t, c)
			return
		}
		require.NoError(t, back.Set(c.String()))
		require.Equal(t, c.String(), back.String())
		p, err := c.Apply(retry.Policy{})
		require.NoError(t, p.Validate())
		if err != nil {
			require.ErrorIs(t, err, retry.ErrInvalidPolicy)
		}
	})
}
