package retry

import (
	"context"
	"fmt"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/throttle"
)

// Throttle limits the retries of all the calls that share it, so that an outage
// does not multiply the load on a server. It is also known as a retry budget.
//
// Each retry takes a token, and each success earns a fraction of one. So does a
// final response such as "not found", as it shows that the server works. First
// attempts and polls (see [ErrNotReady]) need no token. A call gets its tokens back
// when [Progress] or Policy.ResetAfter starts its count of attempts again.
//
// With no token left, a call gives up with [ReasonThrottled]. That protects the
// server, but loses the calls made during a short outage. Set Policy.ThrottleWait
// to have them queue for a token instead, which saves most of them.
//
// Use one Throttle for each service that you call. It is safe for concurrent use,
// and starts no goroutine. A first attempt takes no lock unless retries are waiting,
// and nor does a retry without ThrottleWait. The zero Throttle is invalid: use [NewThrottle].
//
// See https://github.com/retry/retry/blob/main/docs/overload.md.
type Throttle struct {
	burst  int
	ratio  float64
	bucket throttle.Bucket // not ready if the arguments were bad
}

// NewThrottle returns a Throttle that starts with burst tokens, never holds more,
// and earns ratio of a token for each success.
//
// NewThrottle(10, 0.1) allows ten retries in a row, and then one for every ten
// successes. Under Policy.ThrottleWait, a retry that succeeds passes its token on,
// so the ratio limits only the retries that fail, and a backlog drains about burst
// calls at a time. Make burst about the number of calls that you have in flight.
//
// Policy.Validate refuses a burst below 1, and a ratio that is negative or not finite.
func NewThrottle(burst int, ratio float64) *Throttle {
	t := &Throttle{burst: burst, ratio: ratio}
	if burst >= 1 && finiteFrom(0, ratio) {
		t.bucket.Init(burst, ratio)
	}
	return t
}

// Tokens returns how many retries the Throttle would allow now. It is for gauges.
func (t *Throttle) Tokens() float64 { return t.bucket.Tokens() }

// Waiting returns how many retries are queued for a token. It is for gauges.
func (t *Throttle) Waiting() int { return t.bucket.Waiting() }

func (t *Throttle) validate() error {
	if !t.bucket.Ready() {
		return fmt.Errorf("Throttle has burst %d and ratio %v; want NewThrottle with a burst of 1 or more and a finite ratio of 0 or more",
			t.burst, t.ratio)
	}
	return nil
}

// reward counts a success, if there is a Throttle.
func (t *Throttle) reward() {
	if t != nil {
		t.bucket.Reward()
	}
}

// What follows is a call's side. Package internal/throttle has the rules by which
// tokens are earned, recycled and given back.

func (c *call) needsToken(ctx context.Context) bool {
	return !c.last.NotReady && !c.pacing.HeldToRate(c.timeLeft(ctx).least())
}

// takeToken pays for a retry that will not queue.
func (c *call) takeToken(ctx context.Context) Reason {
	if c.ThrottleWait == 0 && c.needsToken(ctx) && !c.tokens.Take() {
		return ReasonThrottled
	}
	return 0
}

// waitForToken pays for a retry that queues, or returns the reason why it could not.
func (c *call) waitForToken(ctx context.Context) Reason {
	if !c.needsToken(ctx) {
		return 0
	}
	wake := c.tokens.Enqueue(c.Clock, false)
	if wake == nil {
		return 0
	}
	defer c.tokens.Leave() // also if a hook panics
	c.watch.read()
	joined, joinedWith := c.watch.now, c.timeToRun(ctx).least()
	for {
		reason := c.mayWait(ctx, 0)
		if reason == ReasonCanceled || reason == ReasonShutdown {
			return reason
		}
		// The head of a long queue is the caller with the least time left. If it stayed
		// to the end, every token would go to an attempt that is about to time out.
		left := c.timeToRun(ctx)
		spare := left.least() - min(2*c.Throttle.bucket.Latency(), joinedWith/2)
		if reason != 0 || spare <= 0 {
			if reason == ReasonDeadline || reason == 0 && left.deadline <= left.budget {
				c.cause = context.DeadlineExceeded // though the context has yet to say so
			}
			return ReasonThrottled
		}
		switch untilTurn, patience := c.tokens.Poll(), c.ThrottleWait-(c.watch.now-joined); {
		case untilTurn == 0:
			return 0
		case patience <= 0:
			return ReasonThrottled
		case c.untilWarning() <= 0:
			c.tokens.Leave() // the hook may be slow, or make a call that would queue behind this one
			c.warn(ctx)
			if wake = c.tokens.Enqueue(c.Clock, true); wake == nil {
				return c.mayWait(ctx, 0)
			}
		default:
			c.watch.sleepInQueue(ctx, untilTurn, min(patience, spare, c.untilWarning(), c.timeLeft(ctx).budget), wake, c.Shutdown)
		}
	}
}

// timeToRun is timeLeft without a budget that cuts no attempt short.
func (c *call) timeToRun(ctx context.Context) timeLeft {
	left := c.timeLeft(ctx)
	if c.ResetAfter > 0 {
		left.budget = deadline.None
	}
	return left
}

// settleToken ends a retry, however that has come about. attempts is the call's count from
// before it. After a panic, c.outcome is still that of the failure which led to the retry.
func (c *call) settleToken(attempts int) {
	if c.attempts == attempts {
		c.tokens.GiveBack()
	} else {
		c.tokens.Settle(c.outcome, c.last.Duration)
	}
}

// outcomeOf says what the failure at hand shows of the server.
func (c *call) outcomeOf(ctx context.Context, f *inspect.Info) throttle.Outcome {
	switch {
	case c.last.NotReady:
		return throttle.Worked
	case c.cause != nil && c.contextEnded(ctx) != ReasonCanceled:
		return throttle.TimedOut
	case c.last.Class != ClassPermanent,
		f.Mark != inspect.Unknown && !f.NeverAgain(), // it was stopped or deferred
		c.result.FromInnerLoop,                       // which has judged it already
		c.cause != nil, f.Blameless, f.OutcomeUnknown,
		f.Has(recognize.Dial | recognize.Timeout | recognize.Transport):
		return throttle.Failed
	case f.BuiltIn == inspect.Permanent:
		return throttle.Final
	case f.BuiltIn == inspect.Unknown:
		return throttle.Unclear
	}
	return throttle.Failed // the caller gives up on what is still the server's failure
}
