// Package retrybatch sends many items over one connection, and loses none.
//
// A [Job] runs two loops. The inner one retries an item on a live connection. The
// outer one reconnects, and carries on where the last connection stopped. Each
// item ends in exactly one list of the [Report].
//
// Delivery is at least once. An item that has finished is never sent again, but
// one whose acknowledgement was lost is, unless Do returns
// [retry.ErrOutcomeUnknown] for it.
//
// See https://github.com/retry/retry/blob/main/docs/batches.md.
package retrybatch

import (
	"cmp"
	"context"
	"fmt"

	"github.com/retry/retry"
)

// Job says how to send items of type T over a connection of type C. Open and Do
// are required. A Job is a plain value, and each Run has its own state.
type Job[C, T any] struct {
	// Policy is the outer loop, in which an attempt is one connection. Its attempt
	// count and waits start again when an item finishes, and when a Do fails after
	// running for ResetAfter, or with a retry.Progress mark. Its Budget limits the
	// whole job, also with ResetAfter.
	//
	// The job has one Shutdown channel: this policy's, or else the Step's. Once it
	// is closed, the running item finishes, and no other item or connection starts.
	Policy retry.Policy

	// Step is the inner loop: one item on a live connection. Here a MaxAttempts
	// of zero means 3, or enough for every wait in retry.Steps. Step takes Classify,
	// Translate, RetryOutcomeUnknown, Clock, Rand and Logger from Policy where it has
	// none. Its OnGiveUp runs only for items that fail for good, not for those that pass
	// to the outer loop.
	//
	// Each loop obeys its own Throttle and Pacer. If the Step's Throttle refuses a
	// retry, the job ends, since reconnecting to retry would undo it. If an item waits a
	// second or more for the Step's Pacer and then finds the connection dropped, it is sent
	// over a new one at once. That counts as an attempt of Policy's, but not of the item's.
	Step retry.Policy

	// Open makes a connection. A permanent failure, such as a wrong password,
	// ends the job. ReasonThrottled from a loop inside it counts as an overloaded server.
	Open func(context.Context) (C, error)

	// Close, if set, runs once for each connection. It runs as soon as the context
	// or a time limit of either policy ends, on another goroutine and even while
	// Do is running: that is what frees a client that takes no context. Its error
	// is logged at Debug and changes nothing. A panic on that goroutine ends the program.
	Close func(C) error

	// Do sends one item. After a permanent failure the item is Failed, and the job
	// goes on. After an unknown outcome it is too, but over a new connection.
	//
	// These close the connection and pass the item to the outer loop: a dropped
	// connection, an overloaded server, a time limit or the client's own timeout, the
	// end of the Step's attempts or polling, ReasonThrottled from a loop inside Do, and
	// retry.Stop, unless the error beneath it is permanent. ReasonShutdown from a loop
	// inside Do or Open ends the job, as its own Shutdown would.
	//
	// A failure can leave the session in a state that fails the next attempt. So
	// after one, an error that blames the session, such as SMTP's 503, gets its item
	// another connection, unless it is marked with retry.Permanent. So does a 530, "not
	// logged in", on a connection that has delivered an item.
	Do func(context.Context, C, T) error

	// Park, if set, dead-letters an item. It is called once for each Failed item,
	// with a context that has the caller's values but never ends.
	Park func(context.Context, T, error) error
}

const defaultStepAttempts = 3

// Run sends the items one at a time, in order, except that an item which has
// cost two connections in a row goes to the back of the queue. It does not
// change the slice, and opens no connection for an empty one.
//
// When the outer loop gives up, the items that it tried are Failed, unless the
// server was merely overloaded, and the others are Pending. When ctx ends, or its
// deadline leaves no time to go on, or Shutdown is closed, all unfinished items are
// Pending.
//
// The error is nil only if every item is Done. errors.Is and errors.As find in
// it the outer loop's *retry.Error, if that gave up, and then each Failure's Err.
// For an invalid Job it wraps [retry.ErrInvalidPolicy], and every item is Pending.
func (j Job[C, T]) Run(ctx context.Context, items []T) (Report[T], error) {
	j.Policy.Shutdown = cmp.Or(j.Policy.Shutdown, j.Step.Shutdown)
	j.Step = inherit(j.Step, j.Policy)
	r := newRun(ctx, j, items)
	stopped := j.validate()
	if stopped == nil && len(items) > 0 {
		stopped = r.connectUntilDone(ctx)
	}
	r.settle(ctx, stopped)
	return r.report, r.report.err(stopped)
}

func (j Job[C, T]) validate() error {
	if j.Open == nil {
		return fmt.Errorf("%w: Job.Open is nil", retry.ErrInvalidPolicy)
	}
	if j.Do == nil {
		return fmt.Errorf("%w: Job.Do is nil", retry.ErrInvalidPolicy)
	}
	if err := j.Policy.Validate(); err != nil {
		return fmt.Errorf("Job.Policy: %w", err)
	}
	if err := j.Step.Validate(); err != nil {
		return fmt.Errorf("Job.Step: %w", err)
	}
	return nil
}

func inherit(step, outer retry.Policy) retry.Policy {
	steps, _ := step.Backoff.(retry.Steps)
	if shared, ok := step.Backoff.(*retry.Steps); ok && shared != nil {
		steps = *shared
	}
	step.MaxAttempts = cmp.Or(step.MaxAttempts, max(defaultStepAttempts, len(steps)+1))
	step.RetryOutcomeUnknown = step.RetryOutcomeUnknown || outer.RetryOutcomeUnknown
	step.Shutdown = outer.Shutdown
	step.Logger = cmp.Or(step.Logger, outer.Logger)
	if step.Classify == nil {
		step.Classify = outer.Classify
	}
	if step.Translate == nil {
		step.Translate = outer.Translate
	}
	if step.Clock == nil {
		step.Clock = outer.Clock
	}
	if step.Rand == nil {
		step.Rand = outer.Rand
	}
	if hook := step.OnGiveUp; hook != nil {
		step.OnGiveUp = func(ctx context.Context, e *retry.Error) error {
			if e.Attempts == 0 { // the context ended between two items
				return nil
			}
			return hook(ctx, e)
		}
	}
	return step
}
