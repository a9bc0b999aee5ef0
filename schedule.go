package retry

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
)

// minPollWait keeps a poll, which no count of attempts ends, from spinning.
const minPollWait = time.Millisecond

// decide is the one decision behind Do, Next and Schedule: after this failure,
// how long to wait, or why to give up. It reads no clock and does no I/O.
func (p *Policy) decide(ep *episode, failed *Attempt, h retryAfter, left timeLeft) (time.Duration, Reason) {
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
		longest := p.maxRetryAfter(h.defaultMax)
		if h.maxSpread > 0 {
			longest = h.wait + min(longest-h.wait, h.maxSpread)
		}
		wait = max(wait, p.spreadRetryAfter(h.wait, longest, left))
		if left.forbids(wait) != 0 { // jitter must not cost a retry that the server has offered
			wait = p.spreadRetryAfter(max(h.wait, nominal), longest, left)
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
// A queue can afford to wait, so Next differs from Do. A cancellation or an inner loop's
// ErrInvalidPolicy is ClassTransient, and an inner ReasonThrottled or ReasonShutdown is
// ClassOverloaded; the classifier is shown each with that mark. A zero MaxRetryAfter means
// at least 24 hours. Marks, classifiers and an unknown outcome can still end the job.
//
// Next does not sleep or call a hook. It ignores Throttle, Pacer, Shutdown,
// ReconnectAtOnce, ResetAfter and Progress, and gives Jitter a previous wait of 0.
// A Number below 1 counts as 1. A nil Err gives an error that wraps ErrInvalidPolicy.
//
// An invalid policy must not cost the job. Next then logs the cause, to Logger or else
// slog.Default, and returns a wait of 1 min for any failure that the zero Policy would retry.
//
// A poll never runs out of attempts. But Next cannot know how many of the earlier
// attempts were polls, so it compares a real failure's Number with MaxAttempts as given.
//
// See https://github.com/retry/retry/blob/main/docs/queues.md.
func (p Policy) Next(failed Attempt) (wait time.Duration, giveUp error) {
	if failed.Err == nil {
		return 0, invalid(errors.New("Attempt.Err is nil; want the failure"))
	}
	if err := p.validate(); err != nil {
		p.logger().invalidPolicy(invalid(err))
		p = Policy{Name: p.Name, MaxAttempts: Unlimited, Backoff: Fixed(time.Minute), Jitter: NoJitter()}
		if wait, _ := RetryAfter(failed.Err); wait > queueRetryAfter { // the policy that was meant may allow it
			failed.Err = WithRetryAfter(failed.Err, queueRetryAfter)
		}
	}

	failed.Number = max(1, failed.Number) // some queues count from 0
	failed.Err = inspect.Translate(p.Translate, failed.Err)
	f := inspect.Of(failed.Err)
	failed.Name, failed.Class = p.Name, p.classify(failed.Err, f, true)
	failed.NotReady = isPoll(f, failed.Class)
	failed.Elapsed = max(0, failed.Elapsed) // the clocks of a queue's machines may disagree
	ep := episode{waits: failed.Number - 1, mustWait: true}
	wait, reason := p.decide(&ep, &failed, retryAfter{wait: f.RetryAfter, defaultMax: queueRetryAfter}, timeLeft{p.budgetLeft(failed.Elapsed), deadline.None})
	if reason != 0 {
		return 0, &Error{Name: p.Name, Reason: reason, Attempts: failed.Number, Elapsed: failed.Elapsed, Err: failed.Err}
	}
	return wait, nil
}

// Schedule is the timing table of a call whose attempts all fail at once, with
// an error of no particular class. The zero Schedule is that of an invalid policy.
type Schedule struct {
	Rows   []ScheduleRow // one for each attempt
	Reason Reason        // what ends the call at nominal waits; 0 if the table stops at 100 rows
}

// ScheduleRow is one attempt in a Schedule. The first has no wait.
type ScheduleRow struct {
	Attempt int // from 1

	// Wait is the nominal wait before this attempt. MinWait and MaxWait bound it
	// with jitter, judged by what the Jitter makes of the lowest and the highest
	// random number.
	Wait, MinWait, MaxWait time.Duration

	At time.Duration // nominal time since the start
}

const maxScheduleRows = 100

var errScheduled = errors.New("a failure assumed by Policy.Schedule")

// Schedule works out the policy's timing without running anything. Print it to
// review a policy, or assert on it to keep a policy inside a real deadline.
func (p Policy) Schedule() Schedule {
	if p.validate() != nil {
		return Schedule{}
	}
	jitter := p.jitter()
	p.Jitter = NoJitter()

	var s Schedule
	var ep episode
	for row := (ScheduleRow{Attempt: 1}); s.Reason == 0 && len(s.Rows) < maxScheduleRows; row.Attempt++ {
		s.Rows = append(s.Rows, row)
		failed := Attempt{Name: p.Name, Number: row.Attempt, Err: errScheduled, Elapsed: row.At}
		row.Wait, s.Reason = p.decide(&ep, &failed, retryAfter{}, timeLeft{p.budgetLeft(row.At), deadline.None})
		row.MinWait, row.MaxWait = jitterBounds(
			jitter.Apply(row.Wait, row.MinWait, 0), jitter.Apply(row.Wait, row.MaxWait, almostOne), p.maxDelay())
		row.At += min(row.Wait, deadline.None-row.At)
	}
	return s
}

// jitterBounds returns where waits between a and b land once they are under the ceiling.
func jitterBounds(a, b, ceiling time.Duration) (lo, hi time.Duration) {
	lo, hi = max(0, min(a, b)), max(0, a, b)
	switch {
	case hi <= ceiling:
		return lo, hi
	case farOver(hi, ceiling):
		return min(lo, ceiling/2), ceiling
	}
	return min(lo, fold(hi, ceiling)), fold(max(lo, ceiling), ceiling)
}

// String returns the table in aligned columns, and then what ends it.
func (s Schedule) String() string {
	if len(s.Rows) == 0 {
		return "no schedule: the policy is invalid"
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "attempt\twait\tmin\tmax\tat")
	for _, r := range s.Rows {
		_, _ = fmt.Fprintf(w, "%d\t%v\t%v\t%v\t%v\n", r.Attempt, brief(r.Wait), brief(r.MinWait), brief(r.MaxWait), brief(r.At))
	}
	_ = w.Flush() // a Builder cannot fail
	if s.Reason == 0 {
		return b.String() + "and so on"
	}
	return b.String() + "then gives up: " + s.Reason.phrase()
}

// brief drops the digits of a long duration that nobody reads.
func brief(d time.Duration) time.Duration {
	if d < time.Second {
		return d
	}
	return d.Round(time.Millisecond)
}
