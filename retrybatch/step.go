package retrybatch

import (
	"context"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/steer"
)

// minIdle is the shortest wait for a Pacer during which a server is taken to have closed the connection.
const minIdle = time.Second

// send is the inner loop, for the first item in the queue. It returns the
// verdict on the last attempt, that attempt's failure, and the loop's error.
func (r *run[C, T]) send(session context.Context, conn connection[C]) (v verdict, last itemFailure, stop error) {
	loop, queued := session, time.Time{}
	if r.hasSlot {
		loop, r.hasSlot = steer.Unpaced{Context: session}, false
	} else if r.Step.Pacer != nil {
		queued = deadline.Now(r.Step.Clock)
	}
	stop = r.Step.Do(loop, func(ctx context.Context) error {
		if u, ok := ctx.(steer.Unpaced); ok { // it is not meant for the loops inside Do
			ctx = u.Context
		}
		idled := v == notTried && !queued.IsZero() && deadline.Now(r.Step.Clock).Sub(queued) >= minIdle
		if v == notTried && r.shuttingDown() { // a loop makes its first attempt even so
			unsent := notStarted()
			unsent.RetriedElsewhere = true
			return unsent
		}
		if v, last = r.attempt(ctx, conn); last.err == nil {
			return nil
		}
		if idled && v == reconnect && onlyDropped(last) {
			v = idledOut
		}
		steered := &steer.Result{Err: last.err, Unsent: v == idledOut, RetriedElsewhere: v.passesToOuterLoop(), EarlierUnknown: r.queue.head().unknown}
		if v.endsStep() {
			steered.Reason = int(retry.ReasonPermanent)
		}
		if last.deferred {
			steered.Class = inspect.Class(last.class)
		}
		return steered
	})
	return v, last, stop
}

// attempt sends the first item in the queue once.
func (r *run[C, T]) attempt(ctx context.Context, conn connection[C]) (verdict, itemFailure) {
	e := r.queue.head()
	e.attempts++
	var began time.Time
	if r.Policy.ResetAfter > 0 {
		began = deadline.Now(r.Policy.Clock)
	}

	var err error
	open := true
	if do := func() { err = r.Do(ctx, conn.value, r.items[e.index]) }; r.Step.AttemptTimeout == 0 && r.Step.Budget == 0 {
		do() // the session's own watch covers it
	} else {
		open = conn.watch(ctx, do)
	}
	switch {
	case err == nil && open:
		return done, itemFailure{}
	case err == nil:
		return doneAndReconnect, itemFailure{}
	}

	cut := !open || ended(ctx, r.Step.Clock)
	v, s := r.judge(ctx, e, err, cut)
	r.failedHere = true
	s.healthy = !cut && r.Policy.ResetAfter > 0 && deadline.Now(r.Policy.Clock).Sub(began) >= r.Policy.ResetAfter
	return v, s
}

// ended reports whether ctx has ended or is due to. A socket that was given its
// deadline can time out before the context's own timer has fired.
func ended(ctx context.Context, clock retry.Clock) bool {
	return ctx.Err() != nil || deadline.Left(ctx, clock) <= 0
}
