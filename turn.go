package retry

import (
	"context"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
)

// This file has the Throttle's rules, in the order in which a token meets them:
//
//  1. A success or a final response earns a fraction of it: resultOf.
//  2. A retry takes it before its backoff, or waits in line for it afterwards: takeToken, waitForToken.
//  3. A retry that is not made after all gives it back: returnToken.
//  4. A retry that is made has spent it, unless it may pass it on: endTurn, passesOn.
//  5. A call that opens a new episode gets back what it has spent: refundTokens.
//
// A client cannot tell a flaky server from a full one, so a rule that saves calls on
// the first tends to lose them on the second. Before you change one, run TestGrid in
// bench/cmd/plots. These made some overloaded server much worse: last in, first out;
// CoDel; a bounded line; two tokens for a success; probing for spare capacity.

// turn is where a call stands with its Throttle.
type turn struct {
	permit permit // held for the retry at hand
	result result // of the last attempt
}

// result is what an attempt says about the server.
type result uint8

const (
	resultFailed   result = iota
	resultTimedOut        // a failure that shows how long attempts take
	resultWorked          // a success, a poll, or a failure that only the caller calls permanent
	resultFinal           // a final response such as "not found", which is as good as a success
)

// resultOf judges the failure that has just been recorded.
func (c *call) resultOf(ctx context.Context, f *inspect.Info) result {
	switch {
	case c.last.NotReady:
		return resultWorked
	case c.cause != nil && c.contextEnded(ctx) != ReasonCanceled:
		return resultTimedOut
	case c.last.Class != ClassPermanent,
		f.Mark != inspect.Unknown && !f.NeverAgain(), // it was stopped or put off
		c.steered.FromInnerLoop,                      // which has judged it already
		c.cause != nil, f.Canceled, f.MayHaveActed(),
		f.Has(recognize.Dial | recognize.Timeout | recognize.Transport):
		return resultFailed
	case f.BuiltIn == inspect.Permanent:
		return resultFinal
	case f.BuiltIn == inspect.Unknown:
		return resultWorked // it may be a local error, so it earns nothing
	}
	return resultFailed // the caller gives up on what is still the server's failure
}

// rewardFinalResponse counts a call that gives up on a final response as a success.
func (c *call) rewardFinalResponse() {
	if c.turn.result == resultFinal {
		c.Throttle.succeeded()
	}
}

func (c *call) needsToken() bool { return c.Throttle != nil && !c.last.NotReady && !c.heldToRate() }

// takeToken pays for a retry that will not wait in line.
func (c *call) takeToken() Reason {
	if c.ThrottleWait != 0 || !c.needsToken() {
		return 0
	}
	if !c.Throttle.line.takeNow() {
		return ReasonThrottled
	}
	c.hold(tokenPermit)
	return 0
}

// waitForToken pays for a retry that waits in line, or returns the reason why it could not.
func (c *call) waitForToken(ctx context.Context) Reason {
	if c.ThrottleWait == 0 || !c.needsToken() {
		return 0
	}
	if w := c.Throttle.line.join(c.Clock); w != nil {
		return c.waitInLine(ctx, w)
	}
	c.hold(tokenPermit)
	return 0
}

func (c *call) waitInLine(ctx context.Context, w *waiter) Reason {
	t := c.Throttle
	defer func() { // also if a hook panics
		if c.turn.permit == noPermit {
			t.line.leave(w)
		}
	}()
	c.watch.read()
	joined, joinedWith := c.watch.now, c.timeToRun(ctx).least()
	for {
		reason := c.mayWait(ctx, 0)
		if reason == ReasonCanceled || reason == ReasonShutdown {
			return reason
		}
		// The head of a long line is the caller with the least time left. If it stayed
		// to the end, every token would go to an attempt that is about to time out.
		left := c.timeToRun(ctx)
		spare := left.least() - min(2*t.retryTakes(), joinedWith/2)
		if reason != 0 || spare <= 0 {
			if reason == ReasonDeadline || reason == 0 && left.deadline <= left.budget {
				c.cause = context.DeadlineExceeded // though the context has yet to say so
			}
			return ReasonThrottled
		}
		got, untilProbe := t.line.check(w)
		switch patience := c.ThrottleWait - (c.watch.now - joined); {
		case got != noPermit:
			c.hold(got)
			return 0
		case patience <= 0:
			return ReasonThrottled
		case c.untilWarning() <= 0:
			c.warn(ctx)
		default:
			c.watch.sleep(ctx, min(patience, spare, untilProbe, c.untilWarning(), c.timeLeft(ctx).budget), w.wake, c.Shutdown)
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

func (c *call) hold(p permit) {
	c.turn.permit = p
	if p == tokenPermit {
		c.episode.tokens++
	}
}

// hasTurn reports whether the retry at hand came through the line, and counts as running.
func (c *call) hasTurn() bool { return c.turn.permit != noPermit && c.ThrottleWait != 0 }

// returnToken gives back what a retry holds, if anything, without a word about the server.
func (c *call) returnToken() {
	paid := c.turn.permit == tokenPermit
	if c.hasTurn() {
		c.Throttle.line.finish(func(_, _ int64) bool { return paid })
	} else if paid {
		c.Throttle.refund(1)
	}
	if paid {
		c.episode.tokens--
	}
	c.turn.permit = noPermit
}

// endTurn settles a retry, however it has ended. attempts is the call's count from before it.
// After a panic, c.turn.result is still that of the failure which led to the retry.
func (c *call) endTurn(attempts int) {
	if c.attempts == attempts {
		c.returnToken()
		return
	}
	if c.hasTurn() {
		t, paid := c.Throttle, c.turn.permit == tokenPermit
		refunded := paid && c.episode.tokens == 0 // by a new episode
		passed := t.line.finish(func(running, waiting int64) bool {
			t.learn(c.turn.result, c.last.Duration, waiting)
			return !refunded && t.passesOn(c.turn.result, running, waiting)
		})
		if passed && paid {
			c.episode.tokens--
		}
	}
	c.turn.permit = noPermit
}

const (
	// memory is the number of retries that the moving means remember, roughly.
	memory = 32

	// mostlyWorks is the share of retries that work, above which failures pass for bad luck.
	mostlyWorks = 0.7
)

// learn updates the moving means with a retry that has ended. It needs the line's lock.
func (t *Throttle) learn(r result, ran time.Duration, waiting int64) {
	if r != resultFailed { // a refusal is quick, and says nothing of the time that a success needs
		mean := t.retryTakes()
		ran = min(ran, 4*mean+10*time.Millisecond) // or one long stream would empty the line
		t.takes.Store(int64(mean + (ran-mean)/memory))
	}
	if waiting > 0 { // good times say nothing of a backlog
		worked := 0.0
		if r >= resultWorked {
			worked = 1
		}
		t.works += (worked - t.works) / memory
	}
}

func (t *Throttle) retryTakes() time.Duration { return time.Duration(t.takes.Load()) }

// passesOn reports whether a retry that has ended puts a token back, beside so many
// others that run and wait. It needs the line's lock.
func (t *Throttle) passesOn(r result, running, waiting int64) bool {
	// Successes earn a fraction of a token besides. So if each retry passed its own
	// on, ever more would run at once, and a backlog would flood the server.
	room := running < int64(t.burst)
	if r >= resultWorked {
		return room || waiting <= 2*running // a short line is no backlog
	}
	// A backlog with no traffic beside it earns too little to pay for its own bad luck.
	// The mean moves only while others wait, so without them it must not be trusted.
	return room && waiting > 0 && t.works > mostlyWorks && t.ratio > 0
}

func (c *call) refundTokens() {
	if c.episode.tokens > 0 {
		c.Throttle.refund(c.episode.tokens)
		c.episode.tokens = 0
	}
}
