package retrybatch

import (
	"context"
	"net/textproto"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/steer"
	"github.com/retry/retry/internal/txscope"
)

// verdict is what follows an attempt at an item.
type verdict int

const (
	notTried verdict = iota // the context ended first

	done             // go on to the next item
	doneAndReconnect // likewise, but a time limit has closed the connection

	retryItem // on this connection while the Step allows, and then on another
	reconnect // try the item again on another connection
	idledOut  // likewise, but the wait for a Pacer is to blame, and not the item

	park             // give up on the item, and keep the connection
	parkAndReconnect // give up on both
	parkIfStepEnds   // the item may have arrived: only the Step may repeat it, and then as parkAndReconnect
)

// endsStep reports whether the inner loop must stop, whatever its policy says.
func (v verdict) endsStep() bool { return v == reconnect || v == idledOut || v == parkAndReconnect }

// passesToOuterLoop reports whether the item passes to the outer loop when the inner one ends.
func (v verdict) passesToOuterLoop() bool { return v == retryItem || v == reconnect || v == idledOut }

// judge says what follows a failure of e, and what the outer loop would hear of it. cut
// says that a context ended during the attempt.
func (r *run[C, T]) judge(ctx context.Context, e *entry, original error, cut bool) (verdict, itemFailure) {
	err := txscope.Translate(ctx, r.translateItem, original)
	f, s := inspect.Of(err), itemFailure{err: err, class: r.classOf(err, cut)}
	connectionLost := cut || s.class == retry.ClassDropped || s.class == retry.ClassOverloaded
	if s.class == retry.ClassPermanent && f.Stop { // which ends the Step alone
		s.class = r.classOf(&retry.Error{Err: err}, cut)
		connectionLost = cut || s.class != retry.ClassPermanent
	}
	// After a timeout the reply may still come, and would be taken for the next item's.
	connectionLost = connectionLost || timedOut(err, f) || r.translateItem != nil && timedOut(original, inspect.Of(original))
	if f.OutcomeUnknown {
		e.unknown = err
	}
	unknown := !r.Policy.RetryOutcomeUnknown && e.unknown != nil
	if f.Deferred != 0 && s.class != retry.ClassPermanent {
		// Not overloaded: that would leave the item Pending for ever, if it is the
		// item itself that uses up the client's retries.
		s.class, s.deferred = retry.ClassTransient, true
	}
	r.innerShutdown = f.Deferred == inspect.ShutDown
	switch {
	case connectionLost && (unknown || s.class == retry.ClassPermanent):
		return parkAndReconnect, s
	case connectionLost:
		return reconnect, s
	case unknown:
		return parkIfStepEnds, s
	case r.blamesSession(err) && !f.Stop && !f.OutcomeUnknown && f.Mark != inspect.Permanent:
		s.class = retry.ClassDropped
		return reconnect, s
	case s.class == retry.ClassPermanent:
		return park, s
	}
	return retryItem, s
}

// judgeOpen prepares a failure of Open for the outer loop.
func (r *run[C, T]) judgeOpen(ctx context.Context, err error) *steer.Result {
	failure, class := &steer.Result{Err: err}, patient(r.Policy).ClassOf(err)
	later := inspect.Of(err).Deferred
	if later != 0 {
		failure.Class = inspect.Class(class)
	}
	if r.innerShutdown = later == inspect.ShutDown; r.innerShutdown && class != retry.ClassPermanent {
		failure.Reason = int(retry.ReasonShutdown)
	}
	// A time limit says nothing of the server, unless it ran out in a Throttle's queue.
	if later != 0 || !ended(ctx, r.Policy.Clock) {
		r.overloaded = class == retry.ClassOverloaded
	}
	return failure
}

// patient returns p without the limits that make it stop at a throttled inner loop.
// A job must not, as that would park its items or end it.
func patient(p retry.Policy) retry.Policy {
	p.MaxRetryAfter, p.Budget = deadline.None, 0
	return p
}

func (r *run[C, T]) classOf(err error, cut bool) retry.Class {
	if cut && r.callerErr() != nil { // the item is Pending, whatever its mark
		return retry.ClassTransient
	}
	// An unknown outcome hides the class, which still tells of the connection.
	step := patient(r.Step)
	step.RetryOutcomeUnknown = true
	if cut { // closing the connection under a client makes it say anything, so only a mark counts
		step.Classify = alwaysTransient
	}
	return step.ClassOf(err)
}

func alwaysTransient(error) retry.Class { return retry.ClassTransient }

// onlyDropped reports whether a failure says no more than that the connection is gone.
func onlyDropped(s itemFailure) bool {
	f := inspect.Of(s.err)
	return s.class == retry.ClassDropped && !f.Stop && !f.OutcomeUnknown
}

// timedOut also knows a loop inside Do that ran out of time, and shows an earlier failure.
func timedOut(err error, f *inspect.Info) bool {
	return f.Timeout() || errtree.Is(err, context.DeadlineExceeded)
}

// blamesSession reports whether err says that the connection is in the wrong
// state for the item, through what has happened on it before.
func (r *run[C, T]) blamesSession(err error) bool {
	return errtree.Any(err, func(part error) bool {
		switch e := part.(type) {
		case *textproto.Error:
			return e.Code == 503 && r.failedHere || // SMTP's and FTP's "bad sequence of commands"
				e.Code == 530 && r.deliveredHere // "not logged in", so the login has expired
		case interface{ SQLState() string }:
			return e.SQLState() == "25P02" && r.failedHere // PostgreSQL's "current transaction is aborted"
		}
		return false
	})
}

// sentAwayByBusyServer reports whether the job ended because an overloaded server
// asked a throttled client for too long a wait. Without the Throttle that would
// have cost no item, so it must not with one.
func (r *run[C, T]) sentAwayByBusyServer(gaveUp *retry.Error) bool {
	if gaveUp.Reason != retry.ReasonRetryAfter && gaveUp.Reason != retry.ReasonBudget {
		return false
	}
	return errtree.Any(gaveUp.Err, func(part error) bool {
		inner, ok := part.(*retry.Error)
		return ok && inner.Reason == retry.ReasonThrottled &&
			inspect.Of(inner).RetryAfter > 0 && r.classOf(inner.Err, false) == retry.ClassOverloaded
	})
}
