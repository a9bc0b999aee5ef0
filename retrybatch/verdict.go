package retrybatch

import (
	"net/textproto"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
)

// verdict is what follows an attempt at an item.
type verdict int

const (
	notTried verdict = iota // the context ended first

	done             // go on to the next item
	doneAndReconnect // likewise, but a time limit has closed the connection

	retryItem // on this connection while the Step allows, and then on another
	reconnect // try the item again on another connection

	park             // give up on the item, and keep the connection
	parkAndReconnect // give up on both
	parkIfStepEnds   // the item may have arrived: only the Step may repeat it, and then as parkAndReconnect
)

// endsStep reports whether the inner loop must stop, whatever its policy says.
func (v verdict) endsStep() bool { return v == reconnect || v == parkAndReconnect }

// passesToOuterLoop reports whether the item passes to the outer loop when the inner one ends.
func (v verdict) passesToOuterLoop() bool { return v == retryItem || v == reconnect }

// judge says what follows a failure, and its class for the outer loop. cut says
// that a context ended during the attempt.
func (r *run[C, T]) judge(err error, cut bool) (verdict, retry.Class) {
	f, class := inspect.Of(err), r.classOf(err, cut)
	connectionLost := cut || class == retry.ClassDropped || class == retry.ClassOverloaded
	if class == retry.ClassPermanent && f.Stop { // which ends the Step alone
		class = r.classOf(&retry.Error{Err: err}, cut)
		connectionLost = cut || class != retry.ClassPermanent
	}
	unknown := !r.Policy.RetryOutcomeUnknown && f.OutcomeUnknown
	switch {
	case connectionLost && (unknown || class == retry.ClassPermanent):
		return parkAndReconnect, class
	case connectionLost:
		return reconnect, class
	case unknown:
		return parkIfStepEnds, class
	case r.failedHere && blamesSession(err) && !f.Stop && !f.OutcomeUnknown && f.Mark != inspect.Permanent:
		return reconnect, retry.ClassDropped
	case class == retry.ClassPermanent:
		return park, class
	}
	return retryItem, class
}

func (r *run[C, T]) classOf(err error, cut bool) retry.Class {
	if cut && r.callerErr() != nil { // the item is Pending, whatever its mark
		return retry.ClassTransient
	}
	// An unknown outcome hides the class, which still tells of the connection.
	step := r.Step
	step.RetryOutcomeUnknown = true
	if cut { // closing the connection under a client makes it say anything, so only a mark counts
		step.Classify = alwaysTransient
	}
	return step.ClassOf(err)
}

func alwaysTransient(error) retry.Class { return retry.ClassTransient }

// blamesSession reports whether err says that the connection is in the wrong
// state for the item, which is then the doing of an earlier failure.
func blamesSession(err error) bool {
	return errtree.Any(err, func(part error) bool {
		switch e := part.(type) {
		case *textproto.Error:
			return e.Code == 503 // SMTP's and FTP's "bad sequence of commands"
		case interface{ SQLState() string }:
			return e.SQLState() == "25P02" // PostgreSQL's "current transaction is aborted"
		}
		return false
	})
}
