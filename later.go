package retry

import (
	"cmp"
	"time"

	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/retryafter"
)

// An inner loop that ends with ReasonThrottled or ReasonShutdown says "later": the
// work may be fine, but now is a bad time. A request path must stop, or it would
// undo the Throttle. A loop that can afford to wait must not, or it would lose the work.

// minLaterWait keeps a patient loop with short waits from hammering a throttled client.
const minLaterWait = time.Second

// patient reports whether the policy would wait out a server's "do not retry".
func (p *Policy) patient() bool {
	return (p.Budget == 0 || p.Budget > retryafter.DoNotRetry) && p.maxRetryAfter(0) >= retryafter.DoNotRetry
}

// classifyLater gives the class for those who wait. The classifier sees the error
// marked, since Classify calls it permanent, and Only(Classify) would too.
func (p *Policy) classifyLater(err error) Class {
	if p.Classify != nil && p.Classify(Mark(err, ClassOverloaded)) == ClassPermanent {
		return ClassPermanent
	}
	return ClassOverloaded
}

// meetLater sets the wait, or the reason to stop, after an inner loop has said "later".
func (c *call) meetLater(f *inspect.Info) {
	switch {
	case c.patient():
		c.hint = max(c.hint, minLaterWait)
	case f.Deferred == inspect.ShutDown && !c.mustStop(f):
		c.steered.Reason = cmp.Or(c.steered.Reason, int(ReasonShutdown))
	}
}
