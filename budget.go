package retry

import (
	"context"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/errtree"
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

// longestPolling ends the polls of a call that has no limit on time, and did not ask for Unlimited.
const longestPolling = 24 * time.Hour

// polledTooLong reports whether a poll that comes so long after the first ends the call.
func (p *Policy) polledTooLong(polling time.Duration, left timeLeft) bool {
	return polling >= longestPolling && left.least() == deadline.None && p.MaxAttempts != Unlimited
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

// What a MaxRetryAfter of zero means, at the least.
const (
	defaultRetryAfter = time.Minute
	endlessRetryAfter = 10 * time.Minute // a loop that lives for ever has nobody waiting on it
	quotaRetryAfter   = 65 * time.Minute // under a Pacer, which is for jobs that have a quota, often by the hour
	queueRetryAfter   = 24 * time.Hour   // a queue waits for free, and giving up dead-letters the job
)

// retryAfter is a server's request to wait, as in the header of that name.
type retryAfter struct {
	wait       time.Duration // 0 for none
	defaultMax time.Duration // raises the default of MaxRetryAfter
	maxSpread  time.Duration // limits its jitter, unless it is 0
}

// tooLong reports whether a Retry-After ends the call. nominal is the wait that the
// policy would have made without it.
func (p *Policy) tooLong(h retryAfter, nominal time.Duration) bool {
	if h.wait == 0 || p.MaxRetryAfter == 0 && h.wait <= nominal {
		return false
	}
	return h.wait > p.maxRetryAfter(h.defaultMax)
}

// maxRetryAfter returns MaxRetryAfter, or its default, which is at least atLeast.
func (p *Policy) maxRetryAfter(atLeast time.Duration) time.Duration {
	if p.MaxRetryAfter > 0 {
		return p.MaxRetryAfter
	}
	if p.MaxAttempts == Unlimited && p.ResetAfter > 0 {
		atLeast = max(atLeast, endlessRetryAfter)
	}
	return max(defaultRetryAfter, atLeast, p.longestWait())
}

// longestWait returns the longest wait that the policy makes of its own accord, or
// 0 if only the user's Backoff knows. The policy may be invalid, as in ClassOf.
func (p *Policy) longestWait() (longest time.Duration) {
	if errtree.IsNil(p.backoff()) {
		return 0
	}
	if ceiling := p.maxDelay(); p.MaxDelay > 0 || ceiling != deadline.None {
		return ceiling
	}
	switch b := p.Backoff.(type) {
	case Fixed:
		longest = time.Duration(b)
	case *Fixed:
		longest = time.Duration(*b)
	}
	for _, step := range stepsOf(p.Backoff) {
		longest = max(longest, step)
	}
	return longest
}
