package retry

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
)

// ErrInvalidPolicy is wrapped by the error for a policy, or an argument, that
// cannot be run. Nothing has run when it is returned, and no hook has been called.
var ErrInvalidPolicy = inspect.ErrInvalidPolicy

// Validate returns nil if the policy can be run. Otherwise its error wraps
// ErrInvalidPolicy and names the field and its value. Do makes the same check;
// call Validate to refuse a bad configuration at start-up.
//
// It also calls the method Validate() error of a Backoff or Jitter that has one.
func (p Policy) Validate() error {
	if err := p.validate(); err != nil {
		return invalid(err)
	}
	return nil
}

func invalid(fault error) error { return fmt.Errorf("%w: %w", ErrInvalidPolicy, fault) }

// validate returns the first thing that is wrong with the policy.
func (p *Policy) validate() error {
	if p.MaxDelay < 0 || p.ResetAfter < 0 || p.MaxRetryAfter < 0 || p.Budget < 0 || p.AttemptTimeout < 0 || p.WarnAfter < 0 || p.ThrottleWait < 0 {
		return p.negativeDuration()
	}
	if p.MaxAttempts < Unlimited {
		return fmt.Errorf("MaxAttempts is %d; want 0 or more, or Unlimited", p.MaxAttempts)
	}
	if p.timeoutPreventsReset() {
		return fmt.Errorf("AttemptTimeout is %v, so no attempt can outlast ResetAfter, %v", p.AttemptTimeout, p.ResetAfter)
	}
	// Every call comes this way, so the usual Backoff and Jitter are checked inline.
	if e, ok := p.Backoff.(Exponential); p.Backoff != nil && (!ok || !e.valid()) {
		if err := validateBackoff(p.Backoff, p.MaxAttempts); err != nil {
			return fmt.Errorf("Backoff: %w", err)
		}
	}
	if j, ok := p.Jitter.(rangedJitter); p.Jitter != nil && (!ok || !j.valid()) {
		if err := validateJitter(p.Jitter); err != nil {
			return fmt.Errorf("Jitter: %w", err)
		}
	}
	if p.Pacer != nil && p.Pacer.slots == nil {
		return errors.New("Pacer is the zero Pacer; want one from NewPacer")
	}
	if p.Throttle != nil {
		return p.Throttle.validate()
	}
	if p.ThrottleWait > 0 {
		return fmt.Errorf("ThrottleWait is %v, but there is no Throttle to wait for", p.ThrottleWait)
	}
	return nil
}

func (p *Policy) timeoutPreventsReset() bool {
	return p.AttemptTimeout > 0 && p.AttemptTimeout <= p.ResetAfter
}

func (p *Policy) negativeDuration() error {
	return cmp.Or(
		notNegative("MaxDelay", p.MaxDelay),
		notNegative("ResetAfter", p.ResetAfter),
		notNegative("MaxRetryAfter", p.MaxRetryAfter),
		notNegative("Budget", p.Budget),
		notNegative("AttemptTimeout", p.AttemptTimeout),
		notNegative("WarnAfter", p.WarnAfter),
		notNegative("ThrottleWait", p.ThrottleWait))
}

func notNegative(field string, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("%s is %v; want 0 or more", field, d)
	}
	return nil
}

// validateCustom checks a Backoff or Jitter that a user wrote.
func validateCustom[T any](plugin T) error {
	if errtree.IsNil(plugin) {
		return fmt.Errorf("%T is nil", plugin)
	}
	if v, ok := any(plugin).(interface{ Validate() error }); ok {
		return v.Validate()
	}
	return nil
}
