package retry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// overlay lays a Config over a Policy, and collects one message for each mistake.
type overlay struct {
	policy   Policy
	messages []string
	badKeys  []string
}

func (o *overlay) apply(c *Config) {
	p := &o.policy
	if n := c.MaxAttempts; n != nil {
		if p.MaxAttempts = *n; *n < 1 && *n != Unlimited {
			o.refuse("max_attempts", strconv.Itoa(*n), "1 for no retries, more than that, or -1 for no limit")
		}
	}
	o.applyExponential(c)
	o.applySteps(c)
	o.setPositive("max_delay", c.MaxDelay, &p.MaxDelay)
	o.applyJitter(c.Jitter)
	o.setDuration("reset_after", c.ResetAfter, &p.ResetAfter)
	o.setPositive("max_retry_after", c.MaxRetryAfter, &p.MaxRetryAfter)
	o.setDuration("budget", c.Budget, &p.Budget)
	o.setDuration("attempt_timeout", c.AttemptTimeout, &p.AttemptTimeout)
	o.setDuration("warn_after", c.WarnAfter, &p.WarnAfter)
	o.setDuration("throttle_wait", c.ThrottleWait, &p.ThrottleWait)
	if c.ReconnectAtOnce != nil {
		p.ReconnectAtOnce = *c.ReconnectAtOnce
	}
	o.applyThrottle(c.ThrottleBurst, c.ThrottleRatio)
	o.checkCombinations()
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

func (o *overlay) applyExponential(c *Config) {
	keys := exponentialKeys(c)
	if len(keys) == 0 {
		return
	}
	e, isExponential := o.policy.backoff().(Exponential)
	if shared, ok := o.policy.Backoff.(*Exponential); ok && shared != nil {
		e, isExponential = *shared, true
	}
	o.setPositive("base", c.Base, &e.Base)
	o.setPositive("overload_base", c.OverloadBase, &e.OverloadBase)
	if f := c.Factor; f != nil {
		if e.Factor = *f; !finiteFrom(1, *f) {
			o.refuse("factor", fmt.Sprint(*f), "a finite number of 1 or more")
		}
	}
	if !isExponential && !isSet(c.Base) && len(c.Steps) == 0 {
		for _, s := range keys {
			o.refuse(s.key, strconv.Quote(s.value), fmt.Sprintf("base as well, since the policy's Backoff is a %T", o.policy.Backoff))
		}
	}
	o.policy.Backoff = e
}

func (o *overlay) applySteps(c *Config) {
	if len(c.Steps) == 0 {
		return
	}
	steps := make(Steps, len(c.Steps))
	for i, text := range c.Steps {
		steps[i] = o.parseStep(fmt.Sprintf("steps[%d]", i), text)
	}
	var rivals []string
	for _, s := range exponentialKeys(c) {
		rivals = append(rivals, fmt.Sprintf("%s (%q)", s.key, s.value))
	}
	if rivals != nil {
		o.refuse("steps", strconv.Quote(strings.Join(c.Steps, "/")), "either that or "+strings.Join(rivals, " and ")+", not both")
	}
	o.policy.Backoff = steps
}

func (o *overlay) applyJitter(name string) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "":
	case "ranged":
		o.policy.Jitter = defaultJitter
	case "full":
		o.policy.Jitter = FullJitter()
	case "equal":
		o.policy.Jitter = EqualJitter()
	case "decorrelated":
		o.policy.Jitter = DecorrelatedJitter()
	case "none":
		o.policy.Jitter = NoJitter()
	default:
		o.refuse("jitter", strconv.Quote(name), "ranged, full, equal, decorrelated or none")
	}
}

const defaultThrottleRatio = 0.1

func (o *overlay) applyThrottle(burst *int, ratio *float64) {
	switch {
	case ratio != nil && !finiteFrom(0, *ratio):
		o.refuse("throttle_ratio", fmt.Sprint(*ratio), "a finite number of 0 or more")
	case ratio != nil && burst == nil:
		o.refuse("throttle_ratio", fmt.Sprint(*ratio), "throttle_burst as well")
	}
	switch old := o.policy.Throttle; {
	case burst == nil:
	case *burst < 1:
		o.refuse("throttle_burst", strconv.Itoa(*burst), "1 or more")
	case ratio != nil:
		o.policy.Throttle = NewThrottle(*burst, *ratio)
	case old != nil:
		o.policy.Throttle = NewThrottle(*burst, old.ratio)
	default:
		o.policy.Throttle = NewThrottle(*burst, defaultThrottleRatio)
	}
}

// checkCombinations says in terms of keys what Validate would say of fields. It
// passes over a combination with a bad key in it, which is that key's mistake.
func (o *overlay) checkCombinations() {
	p := &o.policy
	if p.timeoutPreventsReset() && !o.anyBad("attempt_timeout", "reset_after") {
		o.refuse("attempt_timeout", p.AttemptTimeout.String(), fmt.Sprintf("0, or more than reset_after, which is %v", p.ResetAfter))
	}
	if p.ThrottleWait > 0 && p.Throttle == nil && !o.anyBad("throttle_") {
		o.refuse("throttle_wait", p.ThrottleWait.String(), "throttle_burst as well, since the policy has no Throttle")
	}
	spins := p.Backoff != nil && validateBackoff(p.Backoff, 0) == nil && validateBackoff(p.Backoff, p.MaxAttempts) != nil
	if spins && !o.anyBad("steps") {
		o.refuse("max_attempts", "-1", fmt.Sprintf("a limit, or steps that do not end in 0: waits of %v would spin", p.Backoff))
	}
}

func isSet(text string) bool { return strings.TrimSpace(text) != "" }

func (o *overlay) setDuration(key, text string, field *time.Duration) {
	if isSet(text) {
		*field = o.parseDuration(key, text)
	}
}

// setPositive is setDuration for a field in which zero means the default.
func (o *overlay) setPositive(key, text string, field *time.Duration) {
	if o.setDuration(key, text, field); isSet(text) && *field == 0 {
		o.refuse(key, strconv.Quote(text), "more than 0, or no such key for the default")
	}
}

// parseDuration is time.ParseDuration in any letter case, and with spaces beside the units.
func (o *overlay) parseDuration(key, text string) time.Duration {
	terms := splitTerms(text)
	d, err := time.ParseDuration(strings.Join(terms, ""))
	switch {
	case err != nil:
		o.refuse(key, strconv.Quote(text), "a duration with a unit, such as 250ms, 30s, 5m or 1h")
	case d < 0:
		o.refuse(key, strconv.Quote(text), "a duration that is not negative")
	case !unitsShrink(terms): // ParseDuration would add up a list
		o.refuse(key, strconv.Quote(text), "one duration, with the larger units first, such as 1m 30s")
	}
	return d
}

// parseStep is parseDuration where a list is the likeliest mistake.
func (o *overlay) parseStep(key, text string) time.Duration {
	terms := splitTerms(text)
	if strings.ContainsAny(text, ",;|/[]") || !unitsShrink(terms) || overflows(terms) {
		o.refuse(key, strconv.Quote(text), "one duration for each step, as in steps=1s/5s/1m30s or, in a file, [1s, 5s, 1m30s]")
	}
	return o.parseDuration(key, text)
}

// splitTerms turns "1M 30 s" into "1m" and "30s". Between two numbers the space
// stays, so that "1 30s" cannot be parsed as 130 s.
func splitTerms(text string) (terms []string) {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		switch last := len(terms) - 1; {
		case last >= 0 && word[0] > '9':
			terms[last] += word
		case last >= 0 && terms[last][len(terms[last])-1] <= '9':
			terms = append(terms, " "+word)
		default:
			terms = append(terms, word)
		}
	}
	return terms
}

// unitsShrink reports whether each term starts with a smaller unit than the one
// before it ends with, as in 1m 30s but not in 1s 5s.
func unitsShrink(terms []string) bool {
	for i := 1; i < len(terms); i++ {
		_, before := units(terms[i-1])
		if next, _ := units(terms[i]); before > 0 && next >= before {
			return false
		}
	}
	return true
}

// overflows reports whether a term fills the unit before it, as in 1m 90s.
func overflows(terms []string) bool {
	for i := 1; i < len(terms); i++ {
		_, before := units(terms[i-1])
		if d, err := time.ParseDuration(terms[i]); err == nil && before > 0 && d >= before {
			return true
		}
	}
	return false
}

// units returns the first and the last unit in a term, or 0 where there is none.
func units(term string) (first, last time.Duration) {
	for name := range strings.FieldsFuncSeq(term, func(r rune) bool { return r <= '9' }) {
		last, _ = time.ParseDuration("1" + name)
		first = cmp.Or(first, last)
	}
	return first, last
}

// refuse records a mistake, unless the key has one already.
func (o *overlay) refuse(key, value, want string) {
	if !slices.Contains(o.badKeys, key) {
		o.badKeys = append(o.badKeys, key)
		o.messages = append(o.messages, fmt.Sprintf("%s is %s; want %s", key, value, want))
	}
}

func (o *overlay) anyBad(prefixes ...string) bool {
	return slices.ContainsFunc(o.badKeys, func(key string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
}

// err returns the mistakes, a line for each. If there are none, what Validate
// still finds was in the policy before, and is named as the code that set it names it.
func (o *overlay) err() error {
	if o.messages != nil {
		return invalid(errors.New(strings.Join(o.messages, "\n")))
	}
	return o.policy.Validate()
}
