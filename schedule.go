package retry

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/retry/retry/internal/deadline"
)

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
		row.Wait, s.Reason = p.decide(&ep, &failed, hint{}, timeLeft{p.budgetLeft(row.At), deadline.None})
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
