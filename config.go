package retry

import (
	"fmt"
	"strconv"
	"strings"
)

// Config holds the settings of a Policy that can come from a file, a flag or an
// environment variable. Decode into it, or call Set, and then call Apply.
//
//	max_attempts: 3
//	base: 100ms
//	budget: 2s
//
// Every key is optional. Durations are strings with a unit, such as "250ms" or
// "1m 30s", so that no decoder reads 30 as 30 ns. In JSON and TOML, quote "0" too.
// Most decoders ignore a misspelt key, so turn on their strict mode. Fields may be added.
type Config struct {
	// MaxAttempts is 1 or more, or -1 for Unlimited.
	MaxAttempts *int `json:"max_attempts,omitempty" yaml:"max_attempts,omitempty" toml:"max_attempts,omitempty" mapstructure:"max_attempts,omitempty"`

	// Base, OverloadBase and Factor set up exponential backoff: see Exponential.
	// If the policy has another kind of Backoff, the last two need Base as well.
	Base         string   `json:"base,omitempty" yaml:"base,omitempty" toml:"base,omitempty" mapstructure:"base,omitempty"`
	OverloadBase string   `json:"overload_base,omitempty" yaml:"overload_base,omitempty" toml:"overload_base,omitempty" mapstructure:"overload_base,omitempty"`
	Factor       *float64 `json:"factor,omitempty" yaml:"factor,omitempty" toml:"factor,omitempty" mapstructure:"factor,omitempty"`

	// Steps lists the waits, instead of exponential backoff. The last one repeats.
	// Each element is one duration: Apply refuses one such as "1s 5s".
	Steps []string `json:"steps,omitempty" yaml:"steps,omitempty" toml:"steps,omitempty" mapstructure:"steps,omitempty"`

	// MaxDelay is the longest wait that backoff and jitter may give, and more than 0.
	MaxDelay string `json:"max_delay,omitempty" yaml:"max_delay,omitempty" toml:"max_delay,omitempty" mapstructure:"max_delay,omitempty"`

	// Jitter is ranged (50 % either way), full, equal, decorrelated or none.
	Jitter string `json:"jitter,omitempty" yaml:"jitter,omitempty" toml:"jitter,omitempty" mapstructure:"jitter,omitempty"`

	// These set the Policy's fields of the same names. "0" turns a limit or the
	// warning off, except that MaxRetryAfter must be more than 0.
	ResetAfter     string `json:"reset_after,omitempty" yaml:"reset_after,omitempty" toml:"reset_after,omitempty" mapstructure:"reset_after,omitempty"`
	MaxRetryAfter  string `json:"max_retry_after,omitempty" yaml:"max_retry_after,omitempty" toml:"max_retry_after,omitempty" mapstructure:"max_retry_after,omitempty"`
	Budget         string `json:"budget,omitempty" yaml:"budget,omitempty" toml:"budget,omitempty" mapstructure:"budget,omitempty"`
	AttemptTimeout string `json:"attempt_timeout,omitempty" yaml:"attempt_timeout,omitempty" toml:"attempt_timeout,omitempty" mapstructure:"attempt_timeout,omitempty"`
	WarnAfter      string `json:"warn_after,omitempty" yaml:"warn_after,omitempty" toml:"warn_after,omitempty" mapstructure:"warn_after,omitempty"`
	ThrottleWait   string `json:"throttle_wait,omitempty" yaml:"throttle_wait,omitempty" toml:"throttle_wait,omitempty" mapstructure:"throttle_wait,omitempty"`

	// ReconnectAtOnce sets the Policy's field of the same name.
	ReconnectAtOnce *bool `json:"reconnect_at_once,omitempty" yaml:"reconnect_at_once,omitempty" toml:"reconnect_at_once,omitempty" mapstructure:"reconnect_at_once,omitempty"`

	// ThrottleBurst makes a new Throttle. ThrottleRatio needs it, and defaults to
	// the ratio of the Throttle that is replaced, or 0.1.
	ThrottleBurst *int     `json:"throttle_burst,omitempty" yaml:"throttle_burst,omitempty" toml:"throttle_burst,omitempty" mapstructure:"throttle_burst,omitempty"`
	ThrottleRatio *float64 `json:"throttle_ratio,omitempty" yaml:"throttle_ratio,omitempty" toml:"throttle_ratio,omitempty" mapstructure:"throttle_ratio,omitempty"`
}

// Apply returns p, changed by the keys that are set in c, and validates the result.
// It keeps the rest of p, including its hooks and the other fields of an Exponential.
//
// With an error, p comes back unchanged. The error wraps ErrInvalidPolicy, and
// names each bad key with its value and what is wanted. A zero is refused
// wherever a Policy would take it for the default.
//
// Each Apply with a ThrottleBurst makes a Throttle of its own, so apply once and
// share the policy.
func (c Config) Apply(p Policy) (Policy, error) {
	o := overlay{policy: p}
	o.apply(&c)
	if err := o.err(); err != nil {
		return p, err
	}
	return o.policy, nil
}

// Set adds the keys in text to c. The text is like
//
//	max_attempts=3,base=100ms
//	steps=1s/5s/30s,jitter=none
//
// A key with no value is unset. Letter case and spaces do not matter, - may stand
// for _, and an empty text adds nothing. With an error, c is unchanged. Set checks
// the keys, numbers and booleans; Apply checks the rest.
//
// With String and Type, it makes *Config a flag.Value and a pflag.Value.
func (c *Config) Set(text string) error {
	next := *c
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			if err := next.setItem(item); err != nil {
				return invalid(err)
			}
		}
	}
	*c = next
	return nil
}

func (c *Config) setItem(item string) error {
	key, value, ok := strings.Cut(item, "=")
	if !ok {
		return fmt.Errorf("%q has no value; want key=value, with commas between keys and slashes between steps", item)
	}
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	var known []string
	for _, s := range c.settings() {
		if strings.EqualFold(s.key, strings.ReplaceAll(key, "-", "_")) {
			return s.set(value)
		}
		known = append(known, s.key)
	}
	return fmt.Errorf("unknown key %q; want one of %s", key, strings.Join(known, ", "))
}

// String returns the keys that are set, as text that Set reads back.
func (c *Config) String() string {
	if c == nil {
		return ""
	}
	var items []string
	for _, s := range c.settings() {
		if s.value != "" {
			items = append(items, s.key+"="+s.value)
		}
	}
	return strings.Join(items, ",")
}

// Type returns "policy", which pflag shows in a flag's usage.
func (*Config) Type() string { return "policy" }

// setting is a field of a Config as text, which is empty if the field is unset.
type setting struct {
	key, value string
	set        func(string) error
}

func (c *Config) settings() []setting {
	parseFloat := func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }
	parseBool := func(s string) (bool, error) { return strconv.ParseBool(strings.ToLower(s)) }
	return []setting{
		typedSetting("max_attempts", &c.MaxAttempts, strconv.Atoi, "a whole number, which is -1 for no limit"),
		textSetting("base", &c.Base),
		textSetting("overload_base", &c.OverloadBase),
		typedSetting("factor", &c.Factor, parseFloat, "a number"),
		listSetting("steps", &c.Steps),
		textSetting("max_delay", &c.MaxDelay),
		textSetting("jitter", &c.Jitter),
		textSetting("reset_after", &c.ResetAfter),
		textSetting("max_retry_after", &c.MaxRetryAfter),
		textSetting("budget", &c.Budget),
		textSetting("attempt_timeout", &c.AttemptTimeout),
		textSetting("warn_after", &c.WarnAfter),
		textSetting("throttle_wait", &c.ThrottleWait),
		typedSetting("reconnect_at_once", &c.ReconnectAtOnce, parseBool, "true or false"),
		typedSetting("throttle_burst", &c.ThrottleBurst, strconv.Atoi, "a whole number"),
		typedSetting("throttle_ratio", &c.ThrottleRatio, parseFloat, "a number"),
	}
}

func textSetting(key string, field *string) setting {
	return setting{key, *field, func(text string) error {
		*field = text
		return nil
	}}
}

func listSetting(key string, field *[]string) setting {
	return setting{key, strings.Join(*field, "/"), func(text string) error {
		*field = nil
		if text != "" {
			for item := range strings.SplitSeq(text, "/") {
				*field = append(*field, strings.TrimSpace(item))
			}
		}
		return nil
	}}
}

func typedSetting[T int | float64 | bool](key string, field **T, parse func(string) (T, error), want string) setting {
	s := setting{key: key, set: func(text string) error {
		*field = nil
		if text == "" {
			return nil
		}
		value, err := parse(text)
		if err != nil {
			return fmt.Errorf("%s is %q; want %s", key, text, want)
		}
		*field = &value
		return nil
	}}
	if *field != nil {
		s.value = fmt.Sprint(**field)
	}
	return s
}
