package retry

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/internal/duration"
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
	b := builder{policy: p}
	b.apply(&c)
	if err := b.err(); err != nil {
		return p, err
	}
	return b.policy, nil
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

// builder lays a Config over a Policy, and collects one message for each mistake.
type builder struct {
	policy   Policy
	messages []string
	badKeys  []string
}

func (b *builder) apply(c *Config) {
	p := &b.policy
	if n := c.MaxAttempts; n != nil {
		if p.MaxAttempts = *n; *n < 1 && *n != Unlimited {
			b.addError("max_attempts", strconv.Itoa(*n), "1 for no retries, more than that, or -1 for no limit")
		}
	}
	b.applyExponential(c)
	b.applySteps(c)
	b.setPositive("max_delay", c.MaxDelay, &p.MaxDelay)
	b.applyJitter(c.Jitter)
	b.setDuration("reset_after", c.ResetAfter, &p.ResetAfter)
	b.setPositive("max_retry_after", c.MaxRetryAfter, &p.MaxRetryAfter)
	b.setDuration("budget", c.Budget, &p.Budget)
	b.setDuration("attempt_timeout", c.AttemptTimeout, &p.AttemptTimeout)
	b.setDuration("warn_after", c.WarnAfter, &p.WarnAfter)
	b.setDuration("throttle_wait", c.ThrottleWait, &p.ThrottleWait)
	if c.ReconnectAtOnce != nil {
		p.ReconnectAtOnce = *c.ReconnectAtOnce
	}
	b.applyThrottle(c.ThrottleBurst, c.ThrottleRatio)
	b.checkCombinations()
}

// exponentialKeys lists those of an Exponential's keys that are set.
func exponentialKeys(c *Config) (set []setting) {
	for _, s := range c.settings() {
		if (s.key == "base" || s.key == "overload_base" || s.key == "factor") && isSet(s.value) {
			set = append(set, s)
		}
	}
	return set
}

func (b *builder) applyExponential(c *Config) {
	keys := exponentialKeys(c)
	if len(keys) == 0 {
		return
	}
	e, isExponential := b.policy.backoff().(Exponential)
	if shared, ok := b.policy.Backoff.(*Exponential); ok && shared != nil {
		e, isExponential = *shared, true
	}
	b.setPositive("base", c.Base, &e.Base)
	b.setPositive("overload_base", c.OverloadBase, &e.OverloadBase)
	if f := c.Factor; f != nil {
		if e.Factor = *f; !finiteFrom(1, *f) {
			b.addError("factor", fmt.Sprint(*f), "a finite number of 1 or more")
		}
	}
	if !isExponential && !isSet(c.Base) && len(c.Steps) == 0 {
		for _, s := range keys {
			b.addError(s.key, strconv.Quote(s.value), fmt.Sprintf("base as well, since the policy's Backoff is a %T", b.policy.Backoff))
		}
	}
	b.policy.Backoff = e
}

func (b *builder) applySteps(c *Config) {
	if len(c.Steps) == 0 {
		return
	}
	steps := make(Steps, len(c.Steps))
	for i, text := range c.Steps {
		steps[i] = b.parseStep(fmt.Sprintf("steps[%d]", i), text)
	}
	var rivals []string
	for _, s := range exponentialKeys(c) {
		rivals = append(rivals, fmt.Sprintf("%s (%q)", s.key, s.value))
	}
	if rivals != nil {
		b.addError("steps", strconv.Quote(strings.Join(c.Steps, "/")), "either that or "+strings.Join(rivals, " and ")+", not both")
	}
	b.policy.Backoff = steps
}

func (b *builder) applyJitter(name string) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "":
	case "ranged":
		b.policy.Jitter = defaultJitter
	case "full":
		b.policy.Jitter = FullJitter()
	case "equal":
		b.policy.Jitter = EqualJitter()
	case "decorrelated":
		b.policy.Jitter = DecorrelatedJitter()
	case "none":
		b.policy.Jitter = NoJitter()
	default:
		b.addError("jitter", strconv.Quote(name), "ranged, full, equal, decorrelated or none")
	}
}

const defaultThrottleRatio = 0.1

func (b *builder) applyThrottle(burst *int, ratio *float64) {
	switch {
	case ratio != nil && !finiteFrom(0, *ratio):
		b.addError("throttle_ratio", fmt.Sprint(*ratio), "a finite number of 0 or more")
	case ratio != nil && burst == nil:
		b.addError("throttle_ratio", fmt.Sprint(*ratio), "throttle_burst as well")
	}
	switch old := b.policy.Throttle; {
	case burst == nil:
	case *burst < 1:
		b.addError("throttle_burst", strconv.Itoa(*burst), "1 or more")
	case ratio != nil:
		b.policy.Throttle = NewThrottle(*burst, *ratio)
	case old != nil:
		b.policy.Throttle = NewThrottle(*burst, old.ratio)
	default:
		b.policy.Throttle = NewThrottle(*burst, defaultThrottleRatio)
	}
}

// checkCombinations says in terms of keys what Validate would say of fields. It
// passes over a combination with a bad key in it, which is that key's mistake.
func (b *builder) checkCombinations() {
	p := &b.policy
	if p.timeoutPreventsReset() && !b.anyBad("attempt_timeout", "reset_after") {
		b.addError("attempt_timeout", p.AttemptTimeout.String(), fmt.Sprintf("0, or more than reset_after, which is %v", p.ResetAfter))
	}
	if p.ThrottleWait > 0 && p.Throttle == nil && !b.anyBad("throttle_") {
		b.addError("throttle_wait", p.ThrottleWait.String(), "throttle_burst as well, since the policy has no Throttle")
	}
	spins := p.Backoff != nil && validateBackoff(p.Backoff, 0) == nil && validateBackoff(p.Backoff, p.MaxAttempts) != nil
	if spins && !b.anyBad("steps") {
		b.addError("max_attempts", "-1", fmt.Sprintf("a limit, or steps that do not end in 0: waits of %v would spin", p.Backoff))
	}
}

func isSet(text string) bool { return strings.TrimSpace(text) != "" }

func (b *builder) setDuration(key, text string, field *time.Duration) {
	if isSet(text) {
		*field = b.parseDuration(key, text)
	}
}

// setPositive is setDuration for a field in which zero means the default.
func (b *builder) setPositive(key, text string, field *time.Duration) {
	if b.setDuration(key, text, field); isSet(text) && *field == 0 {
		b.addError(key, strconv.Quote(text), "more than 0, or no such key for the default")
	}
}

func (b *builder) parseDuration(key, text string) time.Duration {
	d, want := duration.Parse(text)
	if want != nil {
		b.addError(key, strconv.Quote(text), want.Error())
	}
	return d
}

// parseStep is parseDuration where a list is the likeliest mistake.
func (b *builder) parseStep(key, text string) time.Duration {
	if duration.LooksLikeList(text) {
		b.addError(key, strconv.Quote(text), "one duration for each step, as in steps=1s/5s/1m30s or, in a file, [1s, 5s, 1m30s]")
	}
	return b.parseDuration(key, text)
}

// addError records a mistake, unless the key has one already.
func (b *builder) addError(key, value, want string) {
	if !slices.Contains(b.badKeys, key) {
		b.badKeys = append(b.badKeys, key)
		b.messages = append(b.messages, fmt.Sprintf("%s is %s; want %s", key, value, want))
	}
}

func (b *builder) anyBad(prefixes ...string) bool {
	return slices.ContainsFunc(b.badKeys, func(key string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
}

// err returns the mistakes, a line for each. If there are none, what Validate
// still finds was in the policy before, and is named as the code that set it names it.
func (b *builder) err() error {
	if b.messages != nil {
		return invalid(errors.New(strings.Join(b.messages, "\n")))
	}
	return b.policy.Validate()
}
