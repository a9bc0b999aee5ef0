package retry

import (
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/errtree"
)

// What a MaxRetryAfter of zero means, at the least.
const (
	defaultRetryAfter = time.Minute
	endlessRetryAfter = 10 * time.Minute // a loop that lives for ever has nobody waiting on it
	queueRetryAfter   = 24 * time.Hour   // a queue waits for free, and giving up dead-letters the job
)

// hint is a server's request to wait, as in Retry-After.
type hint struct {
	wait       time.Duration // 0 for none
	usualLimit time.Duration // raises the default of MaxRetryAfter
}

// tooLong reports whether a hint ends the call. nominal is the wait that the
// policy would have made without it.
func (p *Policy) tooLong(h hint, nominal time.Duration) bool {
	if h.wait == 0 || p.MaxRetryAfter == 0 && h.wait <= nominal {
		return false
	}
	return h.wait > p.maxRetryAfter(h.usualLimit)
}

// maxRetryAfter returns MaxRetryAfter, or its default, which is at least usual.
func (p *Policy) maxRetryAfter(usual time.Duration) time.Duration {
	if p.MaxRetryAfter > 0 {
		return p.MaxRetryAfter
	}
	if p.MaxAttempts == Unlimited && p.ResetAfter > 0 {
		usual = max(usual, endlessRetryAfter)
	}
	return max(defaultRetryAfter, usual, p.longestWait())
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
	var steps Steps
	switch b := p.Backoff.(type) {
	case Fixed:
		longest = time.Duration(b)
	case *Fixed:
		longest = time.Duration(*b)
	case Steps:
		steps = b
	case *Steps:
		steps = *b
	}
	for _, step := range steps {
		longest = max(longest, step)
	}
	return longest
}
