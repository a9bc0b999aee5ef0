package retrybatch

import (
	"context"
	"errors"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/steer"
)

// verdict is what one attempt means for the item and for the connection.
type verdict struct {
	setback      // the failure, with its class for the outer loop
	final   bool // if the inner loop ends here, the item has failed for good
	lost    bool // the connection is of no more use
	unknown bool // the item may have arrived, and must not be sent on another connection
}

// send is the inner loop, for the first item in the queue. It returns the
// verdict on the last attempt, and the loop's error.
func (r *run[C, T]) send(session context.Context, conn connection[C]) (v verdict, stop error) {
	e := r.queue.head()
	stop = r.Step.Do(session, func(ctx context.Context) error {
		e.attempts++
		var err error
		open := true
		var began time.Time
		if r.Policy.ResetAfter > 0 {
			began = now(r.Policy.Clock)
		}
		if do := func() { err = r.Do(ctx, conn.value, r.items[e.index]) }; r.Step.AttemptTimeout|r.Step.Budget == 0 {
			do() // the session's own watch covers it
		} else {
			open = conn.watch(ctx, do)
		}
		if err == nil {
			v = verdict{lost: !open}
			return nil
		}
		cut := !open || ended(ctx, r.Step.Clock)
		v = r.judge(err, cut)
		v.healthy = !cut && r.Policy.ResetAfter > 0 && now(r.Policy.Clock).Sub(began) >= r.Policy.ResetAfter
		steered := &steer.Failure{Err: err, Handover: !v.final}
		if v.lost {
			steered.Class = recognize.Permanent // for the inner loop only
		}
		return steered
	})
	return v, stop
}

// judge says what a failure means. cut says that a context ended during the attempt.
func (r *run[C, T]) judge(err error, cut bool) verdict {
	// An unknown outcome hides the class, which still tells of the connection.
	step := r.Step
	step.RetryOutcomeUnknown = true
	if cut { // closing the connection under a client makes it say anything, so only a mark counts
		step.Classify = func(error) retry.Class { return retry.ClassTransient }
	}
	class := step.ClassOf(err)
	if cut && r.callerErr() != nil { // the item is Pending, whatever its mark
		class = retry.ClassTransient
	}
	unknown := !r.Policy.RetryOutcomeUnknown && errors.Is(err, retry.ErrOutcomeUnknown)
	return verdict{
		setback: setback{err: err, class: class},
		final:   class == retry.ClassPermanent || unknown,
		lost:    cut || class == retry.ClassDropped || class == retry.ClassOverloaded,
		unknown: unknown,
	}
}
