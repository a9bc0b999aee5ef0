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
// "1m 30s", so that no decoder reads 30 as 30 ns; only 0 needs none. A value has at
// most 1,000 bytes, steps at most 1,000 elements, and a text for Set or in JSON at most 64 KiB.
//
// In JSON, YAML and BurntSushi's TOML, as in Set, maxAttempts, max-attempts and
// MAX_ATTEMPTS are one key, and an unknown key is an error. So give a Config a key of its
// own, and do not embed it. go-toml and viper go by the tags alone, and need their strict
// modes to refuse a misspelt key. Fields may be added.
type Config struct {
	// MaxAttempts is 1 or more, or -1 or "unlimited" for Unlimited.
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
	// warning off, except that MaxRetryAfter must be more than 0. Budget and
	// AttemptTimeout may also be "unlimited".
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
// wherever a Policy would take it for the default. So is what cannot mean what it
// says: a budget too short for the first wait, a base or a step above p's MaxDelay,
// and steps that p's MaxAttempts would cut off.
//
// Each Apply with a ThrottleBurst makes a Throttle of its own, so apply once and
// share the policy.
func (c Config) Apply(p Policy) (Policy, error) {
	if err := c.checkSize(); err != nil {
		return p, invalid(err)
	}
	b := builder{policy: p}
	b.apply(&c)
	if err := b.err(); err != nil {
		return p, err
	}
	return b.policy, nil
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
	b.setLimit("budget", c.Budget, &p.Budget)
	b.setLimit("attempt_timeout", c.AttemptTimeout, &p.AttemptTimeout)
	b.setDuration("warn_after", c.WarnAfter, &p.WarnAfter)
	b.setDuration("throttle_wait", c.ThrottleWait, &p.ThrottleWait)
	if c.ReconnectAtOnce != nil {
		p.ReconnectAtOnce = *c.ReconnectAtOnce
	}
	b.applyThrottle(c.ThrottleBurst, c.ThrottleRatio)
	b.checkCombinations()
	if b.messages == nil && p.validate() == nil {
		b.checkNothingIsCutOff(c)
		b.checkFirstWaitFits(c)
	}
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
			b.addError(s.key, quote(s.value), fmt.Sprintf("base as well, since the policy's Backoff is a %T", b.policy.Backoff))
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
		rivals = append(rivals, fmt.Sprintf("%s (%s)", s.key, quote(s.value)))
	}
	if rivals != nil {
		b.addError("steps", quote(strings.Join(c.Steps, "/")), "either that or "+strings.Join(rivals, " and ")+", not both")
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
		b.addError("jitter", quote(name), "ranged, full, equal, decorrelated or none")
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
		b.addError("max_attempts", "-1", fmt.Sprintf("a limit, or steps that do not end in 0: waits of %.80s would spin", fmt.Sprint(p.Backoff)))
	}
}

// checkNothingIsCutOff finds waits in c that limits from the code would overrule in silence.
func (b *builder) checkNothingIsCutOff(c *Config) {
	p := &b.policy
	checkWait := func(key, text string) {
		if wait, _ := duration.Parse(text); wait > p.MaxDelay && p.MaxDelay > 0 && !isSet(c.MaxDelay) {
			b.addError(key, quote(text), fmt.Sprintf("max_delay as well, since the policy's is %v", p.MaxDelay))
		}
	}
	checkWait("base", c.Base)
	checkWait("overload_base", c.OverloadBase)
	for i, text := range c.Steps {
		checkWait(fmt.Sprintf("steps[%d]", i), text)
	}
	if c.MaxAttempts == nil && p.MaxAttempts > 0 && len(c.Steps) >= p.MaxAttempts {
		b.addError("steps", quote(strings.Join(c.Steps, "/")), fmt.Sprintf(
			"max_attempts as well, since they need %d attempts and the policy allows %d", len(c.Steps)+1, p.MaxAttempts))
	}
}

// checkFirstWaitFits finds a policy that c would keep from ever retrying.
func (b *builder) checkFirstWaitFits(c *Config) {
	p := b.policy
	if p.Budget == 0 || p.MaxAttempts == 1 || p.ReconnectAtOnce || !isSet(c.Budget) && !isSet(c.Base) && len(c.Steps) == 0 {
		return
	}
	p.Budget, p.MaxAttempts = 0, 2
	if shortest := p.Schedule().Rows[1].MinWait; shortest >= b.policy.Budget {
		key := "base"
		if stepsOf(p.Backoff) != nil {
			key = "steps"
		}
		b.addError("budget", b.policy.Budget.String(), fmt.Sprintf("more, or a shorter first wait in %s: with at least %v, no retry fits", key, shortest))
	}
}

func isSet(text string) bool { return strings.TrimSpace(text) != "" }

func (b *builder) setDuration(key, text string, field *time.Duration) {
	if isSet(text) {
		*field = b.parseDuration(key, text)
	}
}

// setLimit is setDuration for a field in which zero means no limit.
func (b *builder) setLimit(key, text string, field *time.Duration) {
	if isUnlimited(text) {
		text = "0"
	}
	b.setDuration(key, text, field)
}

// setPositive is setDuration for a field in which zero means the default.
func (b *builder) setPositive(key, text string, field *time.Duration) {
	if b.setDuration(key, text, field); isSet(text) && *field == 0 {
		b.addError(key, quote(text), "more than 0, or no such key for the default")
	}
}

func (b *builder) parseDuration(key, text string) time.Duration {
	d, want := duration.Parse(text)
	if want != nil {
		b.addError(key, quote(text), want.Error())
	}
	return d
}

// parseStep is parseDuration where a list is the likeliest mistake.
func (b *builder) parseStep(key, text string) time.Duration {
	if duration.LooksLikeList(text) {
		b.addError(key, quote(text), "one duration for each step, as in steps=1s/5s/1m30s or, in a file, [1s, 5s, 1m30s]")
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
	const most = 20
	if more := len(b.messages) - most; more > 0 {
		b.messages = append(b.messages[:most], fmt.Sprintf("and %d more", more))
	}
	if b.messages != nil {
		return invalid(errors.New(strings.Join(b.messages, "\n")))
	}
	return b.policy.Validate()
}
