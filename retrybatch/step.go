package retrybatch

import (
	"context"
	"errors"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/steer"
)

// verdict is what one attempt means for the item and for the connection.
type verdict struct {
	setback      // the failure, with its class for the outer loop
	final   bool // if the inner loop ends here, the item has failed for good
	lost    bool // the connection is of no more use
}

// send is the inner loop, for the first item in the queue. It returns the
// verdict on the last attempt, and the loop's error.
func (r *run[C, T]) send(session context.Context, conn connection[C]) (v verdict, stop error) {
	e := r.queue.head()
	stop = r.Step.Do(session, func(ctx context.Context) error {
		e.attempts++
		var err error
		open := true
		if do := func() { err = r.Do(ctx, conn.value, r.items[e.index]) }; r.Step.AttemptTimeout|r.Step.Budget == 0 {
			do() // the session's own watch covers it
		} else {
			open = conn.watch(ctx, do)
		}
		if err == nil {
			v = verdict{lost: !open}
			return nil
		}
		v = r.judge(err, !open || ctx.Err() != nil)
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
	class := step.ClassOf(err)
	if cut { // closing the connection under a client makes it say anything
		class = retry.ClassTransient
	}
	return verdict{
		setback: setback{err, class},
		final:   class == retry.ClassPermanent || !r.Policy.RetryOutcomeUnknown && errors.Is(err, retry.ErrOutcomeUnknown),
		lost:    cut || class == retry.ClassDropped || class == retry.ClassOverloaded,
	}
}
