package retrybatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/steer"
	"github.com/retry/retry/internal/txscope"
)

// run is the state of one Job.Run.
type run[C, T any] struct {
	Job[C, T]
	items  []T
	queue  queue
	report Report[T]

	callerErr      func() error // Err of the context that Run was given
	overloaded     bool         // as the last connection, or try at one, found the server
	failedHere     bool         // an attempt has failed on the present connection
	deliveredHere  bool         // and one has succeeded
	waitedForQuota bool         // for over a minute, since an item last finished
	hasSlot        bool         // the first item has waited for the Step's Pacer, and has yet to be sent
	innerShutdown  bool         // a loop inside Open or Do has been shut down

	// A failure is judged before its loop sees it, so the policies' Translate
	// functions are applied here, once, and not by the loops.
	translateOpen, translateItem func(error) error
}

func newRun[C, T any](ctx context.Context, j Job[C, T], items []T) *run[C, T] {
	r := &run[C, T]{Job: j, items: items, queue: newQueue(len(items)), callerErr: ctx.Err}
	r.translateOpen, r.Policy.Translate = j.Policy.Translate, nil
	r.translateItem, r.Step.Translate = j.Step.Translate, nil
	return r
}

// connectUntilDone is the outer loop.
func (r *run[C, T]) connectUntilDone(ctx context.Context) error {
	// With ResetAfter, the loop would renew the budget for each episode. So a
	// healthy run is reported as progress instead.
	outer := r.Policy
	outer.ResetAfter = 0
	return outer.Do(ctx, func(ctx context.Context) error {
		failure := r.connect(ctx)
		if failure == nil {
			return nil
		}
		failure.Endless = r.Policy.MaxAttempts == retry.Unlimited && r.Policy.ResetAfter > 0
		return failure
	})
}

// connect is one attempt of the outer loop. It returns nil once the queue is empty.
func (r *run[C, T]) connect(ctx context.Context) *steer.Result {
	if r.shuttingDown() {
		return notStarted()
	}
	unfinished := len(r.queue.entries)
	conn, err := r.open(ctx)
	if err != nil {
		return r.judgeOpen(ctx, txscope.Translate(ctx, r.translateOpen, err))
	}
	defer conn.close()
	r.failedHere, r.deliveredHere = false, false

	var s *itemFailure
	conn.watch(ctx, func() { s = r.sendAll(ctx, conn) })
	if s == nil {
		return nil
	}
	if r.innerShutdown {
		s.endsJob = retry.ReasonShutdown
	}
	err, r.overloaded = s.err, s.class == retry.ClassOverloaded
	if s.healthy || len(r.queue.entries) < unfinished {
		err, r.waitedForQuota = retry.Progress(err), false
	}
	// The Step's opinion stands. An error that its classifier excuses must not
	// turn permanent out here, and so end the job for all.
	return &steer.Result{Err: err, Class: inspect.Class(s.class), FromInnerLoop: true, Quota: r.mayWaitForQuota(s), Reason: int(s.endsJob)}
}

// mayWaitForQuota reports whether the outer loop may wait as long as the Step's Pacer would allow.
// It may not do so twice with no item finished, as the account may be empty.
func (r *run[C, T]) mayWaitForQuota(s *itemFailure) bool {
	if r.Step.Pacer == nil || s.class != retry.ClassOverloaded || r.waitedForQuota {
		return false
	}
	f := inspect.Of(s.err)
	r.waitedForQuota = f.IsRateLimit() && f.RetryAfter > time.Minute
	return f.IsRateLimit()
}

// sendAll works through the queue until it is empty, or the connection is of no more use.
func (r *run[C, T]) sendAll(ctx context.Context, conn connection[C]) *itemFailure {
	for !r.queue.empty() {
		if err := ctx.Err(); err != nil {
			return because(err)
		}
		if r.shuttingDown() {
			return shutDown()
		}
		switch v, last, err := r.send(ctx, conn); v {
		case notTried:
			if r.shuttingDown() {
				return shutDown()
			}
			return because(errors.Unwrap(err))
		case done, doneAndReconnect:
			r.deliveredHere = true
			r.report.Done = append(r.report.Done, r.items[r.queue.pop().index])
			if v == doneAndReconnect && !r.queue.empty() {
				return because(errClosedAtLimit)
			}
		case park, parkAndReconnect, parkIfStepEnds:
			r.fail(ctx, r.queue.pop(), err)
			// After an unknown outcome the connection may be dead, or owe us a reply.
			if v != park && !r.queue.empty() {
				return lostWithItem(last)
			}
		case idledOut:
			r.queue.head().attempts--
			r.hasSlot = true // or it would idle out in the queue again
			return &itemFailure{err: last.err, class: last.class}
		case retryItem, reconnect:
			s := last // or last would escape to the heap for every item
			if e, ok := err.(*retry.Error); ok && e.Reason == retry.ReasonThrottled {
				s.class, s.endsJob = retry.ClassPermanent, e.Reason // reconnecting to retry would undo the Throttle
			}
			r.queue.recordFailure(s)
			return &s
		}
	}
	return nil
}

var errClosedAtLimit = errors.New("connection closed at a time limit")

// lostWithItem keeps of a parked item's failure what concerns the others: its
// text, and what it says of the server.
func lostWithItem(last itemFailure) *itemFailure {
	wait, _ := retry.RetryAfter(last.err)
	s := because(retry.WithRetryAfter(fmt.Errorf("connection lost with a failed item: %v", last.err), wait))
	if last.class == retry.ClassDropped || last.class == retry.ClassOverloaded {
		s.class = last.class
	}
	return s
}

// fail gives up on an item.
func (r *run[C, T]) fail(ctx context.Context, e entry, err error) {
	f := Failure[T]{Item: r.items[e.index], Attempts: e.attempts, Err: err}
	if r.Park != nil {
		f.ParkErr = r.Park(deadline.Detach(ctx), f.Item, err)
	}
	r.report.Failed = append(r.report.Failed, f)
}

// settle sorts what is left in the queue into Failed and Pending.
func (r *run[C, T]) settle(ctx context.Context, stopped error) {
	gaveUp, ok := stopped.(*retry.Error)
	blameless := !ok || ended(ctx, r.Policy.Clock) || gaveUp.Reason == retry.ReasonDeadline || r.overloaded || r.shuttingDown() ||
		r.sentAwayByBusyServer(gaveUp)

	slices.SortFunc(r.queue.entries, func(a, b entry) int { return cmp.Compare(a.index, b.index) })
	var unknown error
	for _, e := range r.queue.entries {
		if unknown == nil {
			unknown = e.unknown
		}
		if blameless || e.attempts == 0 || e.last.class == retry.ClassOverloaded {
			r.report.Pending = append(r.report.Pending, r.items[e.index])
			continue
		}
		own := *gaveUp
		own.Attempts, own.Err, own.GiveUpErr = e.attempts, e.last.err, nil
		if !errtree.Is(gaveUp.Err, own.Err) {
			own.Err = fmt.Errorf("%w; the job ended on: %v", own.Err, gaveUp.Err)
		}
		inspect.SetUnknown(&own, e.unknown)
		r.fail(ctx, e, &own)
	}
	if ok {
		inspect.SetUnknown(gaveUp, unknown) // a Pending item has no error of its own to say so
	}
}

var errShutDown = errors.New("the job was shut down")

// shuttingDown reports whether the job must end after the running item.
func (r *run[C, T]) shuttingDown() bool {
	select {
	case <-r.Policy.Shutdown:
		return true
	default:
		return r.innerShutdown
	}
}

// notStarted ends either loop in place of an Open or a Do that must not start.
func notStarted() *steer.Result {
	return &steer.Result{Err: errShutDown, Class: inspect.Transient, NotStarted: true, Reason: int(retry.ReasonShutdown)}
}

// shutDown ends the job between two items.
func shutDown() *itemFailure {
	s := because(errShutDown)
	s.endsJob = retry.ReasonShutdown
	return s
}
