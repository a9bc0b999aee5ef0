package retry

import (
	"context"
	"time"

	"github.com/retry/retry/internal/deadline"
)

// timeLeft is what remains of the two limits on a call, each deadline.None if unset.
type timeLeft struct{ budget, deadline time.Duration }

func (t timeLeft) least() time.Duration { return min(t.budget, t.deadline) }

// spent names the limit that has passed already, if any.
func (t timeLeft) spent() Reason {
	switch {
	case t.deadline <= 0:
		return ReasonDeadline
	case t.budget <= 0:
		return ReasonBudget
	}
	return 0
}

// forbids names the limit that a wait would reach, if any.
func (t timeLeft) forbids(wait time.Duration) Reason {
	switch {
	case t.budget != deadline.None && wait >= t.budget:
		return ReasonBudget
	case t.deadline != deadline.None && wait >= t.deadline:
		return ReasonDeadline
	}
	return 0
}

// budgetLeft returns what remains of the budget after elapsed.
func (p *Policy) budgetLeft(elapsed time.Duration) time.Duration {
	if p.Budget == 0 {
		return deadline.None
	}
	return p.Budget - elapsed
}

// attemptLimit returns how long an attempt may run that starts elapsed into the
// call, or deadline.None.
func (p *Policy) attemptLimit(elapsed time.Duration) time.Duration {
	d := deadline.None
	if p.AttemptTimeout > 0 {
		d = p.AttemptTimeout
	}
	if p.Budget > 0 && p.ResetAfter == 0 {
		d = min(d, p.Budget-elapsed)
	}
	return d
}

// contextEnded returns the reason for which ctx has ended, or 0.
func (p *Policy) contextEnded(ctx context.Context) Reason {
	err := p.contextErr(ctx)
	if err == nil {
		return 0
	}
	if err == context.DeadlineExceeded {
		return ReasonDeadline
	}
	return ReasonCanceled
}
