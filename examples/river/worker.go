// Package riverretry is a recipe, to be copied: a River worker whose schedule
// and give-up come from a retry.Policy. docs/queues.md explains it.
package riverretry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/riverqueue/river"

	"github.com/retry/retry"
)

// MaxAttempts goes in river.Config or river.InsertOpts, and leaves the count to the
// policy. River's own limit, 25 by default, binds if it is the smaller.
const MaxAttempts = math.MaxInt16

// Worker is a river.Worker. Make one with NewWorker.
type Worker[T river.JobArgs] struct {
	river.WorkerDefaults[T]
	policy retry.Policy
	work   func(context.Context, *river.Job[T]) error

	// River does not give NextRetry the error, so Work leaves the wait here.
	mu    sync.Mutex
	waits map[weak.Pointer[river.Job[T]]]time.Duration
}

// NewWorker returns a worker that runs work under p. It refuses an invalid
// policy, under which a failing job would be requeued for ever.
func NewWorker[T river.JobArgs](p retry.Policy, work func(context.Context, *river.Job[T]) error) (*Worker[T], error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	return &Worker[T]{policy: p, work: work, waits: map[weak.Pointer[river.Job[T]]]time.Duration{}}, nil
}

// Timeout is the policy's AttemptTimeout. Zero leaves River's own, 1 min by default.
func (w *Worker[T]) Timeout(*river.Job[T]) time.Duration { return w.policy.AttemptTimeout }

// Work makes one attempt.
func (w *Worker[T]) Work(ctx context.Context, job *river.Job[T]) error {
	if giveUp := w.overdue(job); giveUp != nil {
		return w.cancel(ctx, giveUp)
	}
	err := w.work(ctx, job)
	switch {
	case err == nil, errors.Is(err, &river.JobSnoozeError{}), errors.Is(err, &river.JobCancelError{}):
		return err
	case ctx.Err() == context.Canceled && !errors.Is(err, retry.ErrOutcomeUnknown):
		// The client is stopping. Next would count this attempt, and give up if it was
		// the last. River requeues a job whose error matches, and does not count it.
		return errors.Join(err, ctx.Err())
	}
	wait, giveUp := w.policy.Next(retry.Attempt{Number: job.Attempt, Err: err, Elapsed: elapsed(job)})
	if giveUp != nil {
		return w.cancel(ctx, giveUp)
	}
	w.remember(job, wait)
	if errors.Is(err, retry.ErrNotReady) {
		return fmt.Errorf("%s%w", pollPrefix, err)
	}
	return err
}

// pollPrefix marks a poll among a job's errors, of which River keeps only the text.
const pollPrefix = "polling: "

var errUnfinished = errors.New("the attempt did not finish")

// NextRetry says when to try again.
func (w *Worker[T]) NextRetry(job *river.Job[T]) time.Time {
	w.mu.Lock()
	wait, ok := w.waits[weak.Make(job)]
	w.mu.Unlock()
	if !ok { // a panic or a dead process; if that was the last attempt, overdue ends the job
		wait, _ = w.policy.Next(retry.Attempt{Number: job.Attempt, Err: errUnfinished, Elapsed: elapsed(job)})
	}
	// For a time that is past when it looks, River would fall back to its own schedule.
	return time.Now().Add(max(wait, time.Millisecond))
}

// remember keeps the wait for as long as River keeps the job, since NextRetry is not always called.
func (w *Worker[T]) remember(job *river.Job[T], wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waits[weak.Make(job)] = wait
	runtime.AddCleanup(job, func(key weak.Pointer[river.Job[T]]) {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.waits, key)
	}, weak.Make(job))
}

// overdue gives up on a job whose last attempt panicked, or whose budget ran out in the queue.
func (w *Worker[T]) overdue(job *river.Job[T]) (giveUp error) {
	if len(job.Errors) == 0 {
		return nil
	}
	// The wait is over, so MaxDelay cuts it to nothing. Backoff stays, as Steps can set the number of attempts.
	p := w.policy
	limits := retry.Policy{Name: p.Name, MaxAttempts: p.MaxAttempts, Budget: p.Budget, Backoff: p.Backoff, MaxDelay: 1}
	last := job.Errors[len(job.Errors)-1]
	if strings.HasPrefix(last.Error, pollPrefix) {
		limits.MaxAttempts, limits.Backoff = retry.Unlimited, nil
	}
	_, giveUp = limits.Next(retry.Attempt{Number: last.Attempt, Err: retry.Transient(errors.New(last.Error)), Elapsed: elapsed(job)})
	return giveUp
}

// cancel ends the job for good. Next calls no hook, so OnGiveUp is called here.
func (w *Worker[T]) cancel(ctx context.Context, giveUp error) error {
	if e, ok := errors.AsType[*retry.Error](giveUp); ok && w.policy.OnGiveUp != nil {
		giveUp = errors.Join(giveUp, w.policy.OnGiveUp(context.WithoutCancel(ctx), e))
	}
	// Only the text goes on: a stopping River requeues any job whose error matches context.Canceled.
	return river.JobCancel(errors.New(giveUp.Error()))
}

// elapsed counts from the first attempt. CreatedAt would charge a scheduled job for its time in the queue.
func elapsed[T river.JobArgs](job *river.Job[T]) time.Duration {
	if len(job.Errors) > 0 {
		return time.Since(job.Errors[0].At)
	}
	return time.Since(*job.AttemptedAt)
}
