package retry_test

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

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

// examples/manual has the tests with YAML and TOML, on which the root must not depend.

func TestKeysAreReadAsPeopleTypeThem(t *testing.T) {
	for _, key := range []string{"max_attempts", "maxAttempts", "MaxAttempts", "max-attempts", "MAX_ATTEMPTS", " max attempts "} {
		var c retry.Config
		require.NoError(t, json.Unmarshal([]byte(`{"`+key+`": 10}`), &c), key)
		assert.Equal(t, "max_attempts=10", c.String(), key)
		assert.Equal(t, c, configOf(t, key+"=10"), key)
	}
}

func TestJSONValues(t *testing.T) {
	const before = "max_attempts=3,steps=1s,budget=2s"
	for text, want := range map[string]string{
		`null`:                          before,
		`{}`:                            before,
		`{"budget": 0, "steps": [0]}`:   "max_attempts=3,steps=0,budget=0",
		`{"max_attempts": "Unlimited"}`: "max_attempts=-1,steps=1s,budget=2s",
		`{"max_attempts": null, "steps": null, "budget": null}`: "budget=2s",
		fmt.Sprintf(`{"max_attempts": %d}`, math.MaxInt):        fmt.Sprintf("max_attempts=%d,steps=1s,budget=2s", math.MaxInt),
	} {
		c := configOf(t, before)
		require.NoError(t, json.Unmarshal([]byte(text), &c), text)
		assert.Equal(t, want, c.String(), text)
	}
}

func TestMistakeInJSONIsNamedAndChangesNothing(t *testing.T) {
	for text, want := range map[string]string{
		`{"base": "1s", "max_retries": 9}`:      `unknown key "max_retries"; want one of max_attempts, base,`,
		`{"max_attempts": 1, "maxAttempts": 2}`: `"maxAttempts" and "max_attempts" are the same key`,
		`{"max_attempts": 2.5}`:                 `max_attempts is "2.5"; want a whole number`,
		`{"base": ["1s"]}`:                      `base is "[1s]"; want a single value`,
		`{"steps": [{"wait": "1s"}]}`:           `steps is "map[wait:1s]"; want a single value`,
		`"max_attempts=3"`:                      `want keys such as max_attempts`,
	} {
		var c retry.Config
		err := json.Unmarshal([]byte(text), &c)
		require.ErrorIs(t, err, retry.ErrInvalidPolicy, text)
		assert.ErrorContains(t, err, want)
		assert.Zero(t, c, text)
	}
}

func TestHugeConfigGetsAShortRefusal(t *testing.T) {
	apply := func(c retry.Config) error { _, err := c.Apply(retry.Policy{}); return err }
	words := strings.Repeat("s ", 30_000)
	for want, err := range map[string]error{
		"steps has 30000 elements; want at most 1000":          apply(retry.Config{Steps: slices.Repeat([]string{"x"}, 30_000)}),
		"steps has 30001 elements; want at most 1000":          new(retry.Config).Set("steps=" + strings.Repeat("x/", 30_000)),
		"budget has a value of 60000 bytes; want at most 1000": apply(retry.Config{Budget: words}),
		"steps has a value of 60000 bytes":                     apply(retry.Config{Steps: []string{words}}),
		"base has a value of 60000 bytes":                      json.Unmarshal([]byte(`{"base":"`+words+`"}`), new(retry.Config)),
		"the text has 120000 bytes; want at most 65536":        new(retry.Config).Set(words + words),
		`"...; want one of`:                                    new(retry.Config).Set(words + "=1"),
		"and 980 more":                                         apply(retry.Config{Steps: slices.Repeat([]string{"x"}, 1000)}),
	} {
		require.ErrorIs(t, err, retry.ErrInvalidPolicy, want)
		assert.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 2000, want)
	}
}
