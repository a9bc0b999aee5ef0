package retrybatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/limit"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/internal/steer"
)

// run is the state of one Job.Run.
type run[C, T any] struct {
	Job[C, T]
	items  []T
	queue  queue
	report Report[T]
}

// connectUntilDone is the outer loop.
func (r *run[C, T]) connectUntilDone(ctx context.Context) error {
	// With ResetAfter, the loop would renew the budget for each episode. So a
	// connection that lasted is reported as progress instead.
	outer := r.Policy
	outer.ResetAfter = 0
	return outer.Do(ctx, func(ctx context.Context) error {
		began, unfinished := r.now(), len(r.queue.entries)
		conn, err := r.open(ctx)
		if err != nil {
			return err
		}
		defer conn.close()

		var s *setback
		conn.watch(ctx, func() { s = r.sendAll(ctx, conn) })
		if s == nil {
			return nil
		}
		err = s.err
		lasted := r.Policy.ResetAfter > 0 && r.now().Sub(began) >= r.Policy.ResetAfter && ctx.Err() == nil
		if lasted || len(r.queue.entries) < unfinished {
			err = retry.Progress(err)
		}
		// The Step's opinion stands. An error that its classifier excuses must not
		// turn permanent out here, and so end the job for all.
		return &steer.Failure{Err: err, Class: recognize.Class(s.class)}
	})
}

func (r *run[C, T]) now() time.Time {
	if r.Policy.Clock != nil {
		return r.Policy.Clock.Now()
	}
	return time.Now()
}

// sendAll works through the queue until it is empty, or the connection is of no more use.
func (r *run[C, T]) sendAll(ctx context.Context, conn connection[C]) *setback {
	for !r.queue.empty() {
		if err := ctx.Err(); err != nil {
			return &setback{err, retry.ClassTransient}
		}
		switch v, err := r.send(ctx, conn); {
		case err == nil:
			r.report.Done = append(r.report.Done, r.items[r.queue.pop().index])
			if v.lost && !r.queue.empty() {
				return &setback{errClosedAtLimit, retry.ClassTransient}
			}
		case v.final:
			r.fail(ctx, r.queue.pop(), err)
			if v.lost && !r.queue.empty() {
				// The failure was the item's alone: only its text goes on.
				return &setback{fmt.Errorf("connection lost with a failed item: %v", v.err), v.class}
			}
		default:
			s := handOver(v, err)
			r.queue.blame(s)
			return &s
		}
	}
	return nil
}

var errClosedAtLimit = errors.New("connection closed at a time limit")

// handOver picks what the outer loop is told when the inner one has ended with stop.
func handOver(v verdict, stop error) setback {
	if e, ok := stop.(*retry.Error); ok && e.Reason == retry.ReasonThrottled {
		return setback{stop, retry.ClassPermanent} // reconnecting to retry would undo the Throttle
	}
	if v.err == nil { // the context ended before the first attempt
		return setback{errors.Unwrap(stop), retry.ClassTransient}
	}
	return v.setback
}

// fail gives up on an item.
func (r *run[C, T]) fail(ctx context.Context, e entry, err error) {
	f := Failure[T]{Item: r.items[e.index], Attempts: e.attempts, Err: err}
	if r.Park != nil {
		f.ParkErr = r.Park(limit.Detach(ctx), f.Item, err)
	}
	r.report.Failed = append(r.report.Failed, f)
}

// settle sorts what is left in the queue into Failed and Pending.
func (r *run[C, T]) settle(ctx context.Context, stopped error) {
	gaveUp, ok := stopped.(*retry.Error)
	blameless := !ok || ctx.Err() != nil || gaveUp.Reason == retry.ReasonDeadline ||
		r.Policy.ClassOf(gaveUp.Err) == retry.ClassOverloaded

	slices.SortFunc(r.queue.entries, func(a, b entry) int { return cmp.Compare(a.index, b.index) })
	for _, e := range r.queue.entries {
		if blameless || e.attempts == 0 || e.last.class == retry.ClassOverloaded {
			r.report.Pending = append(r.report.Pending, r.items[e.index])
			continue
		}
		own := *gaveUp
		own.Attempts, own.Err, own.GiveUpErr = e.attempts, e.last.err, nil
		r.fail(ctx, e, &own)
	}
}
