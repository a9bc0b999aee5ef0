package retry

import (
	"errors"
	"fmt"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
)

// minPollWait keeps a poll, which no count of attempts ends, from spinning.
const minPollWait = time.Millisecond

// decide is the one decision behind Do, Next and Schedule: after this failure,
// how long to wait, or why to give up. It reads no clock and does no I/O.
func (p *Policy) decide(ep *episode, failed *Attempt, h hint, left timeLeft) (time.Duration, Reason) {
	switch spent := left.spent(); {
	case spent != 0:
		return 0, spent
	case failed.Class == ClassPermanent:
		return 0, ReasonPermanent
	case !failed.NotReady && p.outOfAttempts(failed.Number-ep.polled):
		return 0, ReasonAttempts
	case p.ReconnectAtOnce && failed.Number == 1 && failed.Class == ClassDropped && h.wait == 0 && !ep.mustWait && !failed.NotReady:
		return 0, 0
	}

	ep.waits++
	ceiling := p.maxDelay()
	nominal := max(0, min(p.backoff().Delay(ep.waits, *failed), ceiling))
	if p.tooLong(h, nominal) {
		return 0, ReasonRetryAfter
	}
	wait := p.jittered(nominal, ep.previous, ceiling)
	ep.previous = wait
	if h.wait > 0 {
		longest := p.maxRetryAfter(h.usualLimit)
		wait = max(wait, p.spreadHint(h.wait, longest, left))
		if left.forbids(wait) != 0 { // jitter must not cost a retry that the server has offered
			wait = p.spreadHint(max(h.wait, nominal), longest, left)
		}
	}
	if failed.NotReady {
		ep.polled, wait = failed.Number, max(wait, minPollWait)
	}
	return wait, left.forbids(wait)
}

// Next makes Do's decision for a job queue, which keeps the state and does the
// waiting itself. From the Number, Err and Elapsed of the attempt that failed,
// it returns the wait before the next one, or the *Error to give up with.
//
// A queue can afford to wait, so Next differs from Do in three ways. A cancelled
// attempt is ClassTransient, as the worker was stopped. An inner loop's
// ReasonThrottled or ReasonShutdown is ClassOverloaded. And a zero MaxRetryAfter
// means at least 24 hours. Marks, classifiers and an unknown outcome can still end the job.
//
// Next does not sleep, log or call a hook. It ignores Throttle, Pacer, Shutdown,
// ReconnectAtOnce, ResetAfter and Progress, and gives Jitter a previous wait of 0.
// For an invalid policy, a Number below 1 or a nil Err, its error wraps
// ErrInvalidPolicy instead.
//
// A poll never runs out of attempts. But Next cannot know how many of the earlier
// attempts were polls, so it compares a real failure's Number with MaxAttempts as given.
//
// See https://github.com/retry/retry/blob/main/docs/queues.md.
func (p Policy) Next(failed Attempt) (wait time.Duration, giveUp error) {
	switch err := p.Validate(); {
	case err != nil:
		return 0, err
	case failed.Number < 1:
		return 0, invalid(fmt.Errorf("Attempt.Number is %d; want 1 or more", failed.Number))
	case failed.Err == nil:
		return 0, invalid(errors.New("Attempt.Err is nil; want the failure"))
	}

	failed.Err = inspect.Translate(p.Translate, failed.Err)
	f := inspect.Of(failed.Err)
	failed.Name, failed.Class = p.Name, p.classify(failed.Err, f, inQueue)
	failed.NotReady = isPoll(f, failed.Class)
	failed.Elapsed = max(0, failed.Elapsed) // the clocks of a queue's machines may disagree
	ep := episode{waits: failed.Number - 1, mustWait: true}
	wait, reason := p.decide(&ep, &failed, hint{f.RetryAfter, queueRetryAfter}, timeLeft{p.budgetLeft(failed.Elapsed), deadline.None})
	if reason != 0 {
		return 0, &Error{Name: p.Name, Reason: reason, Attempts: failed.Number, Elapsed: failed.Elapsed, Err: failed.Err}
	}
	return wait, nil
}
