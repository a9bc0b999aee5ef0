package riverretry_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	riverretry "github.com/retry/retry/examples/river"
	"github.com/retry/retry/integration/servers"
)

type Webhook struct{ URL string }

func (Webhook) Kind() string { return "webhook" }

type (
	job  = river.Job[Webhook]
	work = func(context.Context, *job) error
)

func configure(policy retry.Policy, deliver work) (*river.Config, error) {
	worker, err := riverretry.NewWorker(policy, deliver)
	if err != nil {
		return nil, err
	}
	config := &river.Config{
		Queues:      map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}},
		Workers:     river.NewWorkers(),
		MaxAttempts: riverretry.MaxAttempts,
	}
	river.AddWorker(config.Workers, worker)
	return config, nil
}

// queue is River on a PostgreSQL of the test's own.
type queue struct {
	t      *testing.T
	dsn    string
	driver *riverpgxv5.Driver
}

func newQueue(t *testing.T) queue {
	t.Parallel()
	dsn := servers.StartPostgres(t).DSN()
	pool, err := pgxpool.New(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	_, err = migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(t, err)
	return queue{t, dsn, driver}
}

// client is a running worker process.
type client struct {
	*river.Client[pgx.Tx]
	t      *testing.T
	events <-chan *river.Event
}

func (q queue) start(p retry.Policy, deliver work) client {
	config, err := configure(p, deliver)
	require.NoError(q.t, err)
	config.FetchCooldown, config.FetchPollInterval = 5*time.Millisecond, 10*time.Millisecond
	config.Logger = slog.New(slog.DiscardHandler)
	rc, err := river.NewClient(q.driver, config)
	require.NoError(q.t, err)
	events, _ := rc.Subscribe(river.EventKindJobCompleted, river.EventKindJobFailed, river.EventKindJobCancelled)
	require.NoError(q.t, rc.Start(context.WithoutCancel(q.t.Context())))
	c := client{rc, q.t, events}
	q.t.Cleanup(c.stop)
	return c
}

func (c client) stop() { require.NoError(c.t, c.StopAndCancel(context.WithoutCancel(c.t.Context()))) }

func (c client) insert() client {
	_, err := c.Insert(c.t.Context(), Webhook{}, nil)
	require.NoError(c.t, err)
	return c
}

// next returns the job as it stands after its next attempt.
func (c client) next() *rivertype.JobRow {
	select {
	case event := <-c.events:
		return event.Job
	case <-time.After(time.Minute):
		require.FailNow(c.t, "no attempt ended")
		return nil
	}
}

// last returns the job once it has ended.
func (c client) last() *rivertype.JobRow {
	for {
		if row := c.next(); row.FinalizedAt != nil {
			return row
		}
	}
}

// assertWait allows for the time that an attempt takes on a busy machine.
func assertWait(t *testing.T, want time.Duration, row *rivertype.JobRow) {
	t.Helper()
	began := row.Errors[len(row.Errors)-1].At
	assert.WithinRange(t, row.ScheduledAt, began.Add(want), began.Add(want+500*time.Millisecond))
}

func fails(err error) work { return func(context.Context, *job) error { return err } }

func TestFailingJobFollowsThePolicy(t *testing.T) {
	q := newQueue(t)
	steps := retry.Steps{0, 600 * time.Millisecond, 1200 * time.Millisecond} // River's own are 1 s, 16 s and 81 s
	parked := make(chan *retry.Error, 2)
	c := q.start(retry.Policy{MaxAttempts: 4, Backoff: steps, Jitter: retry.NoJitter(),
		OnGiveUp: func(_ context.Context, e *retry.Error) error { parked <- e; return nil },
	}, fails(io.EOF)).insert()

	for _, wait := range steps {
		assertWait(t, wait, c.next())
	}
	row := c.next()
	assert.Equal(t, rivertype.JobStateCancelled, row.State)
	assert.Contains(t, row.Errors[3].Error, "gave up after 4 attempts")
	require.Len(t, parked, 1)
	assert.Equal(t, retry.ReasonAttempts, (<-parked).Reason)
}

func TestHintReachesTheSchedule(t *testing.T) {
	p := retry.Policy{MaxRetryAfter: 2 * time.Hour, Jitter: retry.NoJitter()}
	assertWait(t, time.Hour, newQueue(t).start(p, fails(retry.WithRetryAfter(io.EOF, time.Hour))).insert().next())
}

func TestALongRetryAfterNeedsNoMaxRetryAfter(t *testing.T) {
	p := retry.Policy{Jitter: retry.NoJitter()}
	assertWait(t, 20*time.Hour, newQueue(t).start(p, fails(retry.WithRetryAfter(io.EOF, 20*time.Hour))).insert().next())
}

func TestAClientThatIsThrottledOrStoppedCostsNoJob(t *testing.T) {
	failures := []error{
		&retry.Error{Reason: retry.ReasonThrottled, Err: io.EOF}, &retry.Error{Reason: retry.ReasonShutdown, Err: io.EOF}, context.Canceled, nil,
	}
	p := retry.Policy{Backoff: retry.Fixed(0)}
	row := newQueue(t).start(p, func(_ context.Context, j *job) error { return failures[j.Attempt-1] }).insert().last()
	assert.Equal(t, rivertype.JobStateCompleted, row.State)
}

func TestPermanentFailureIsNotRetried(t *testing.T) {
	row := newQueue(t).start(retry.Policy{}, fails(retry.Permanent(errors.New("gone")))).insert().next()
	assert.Equal(t, rivertype.JobStateCancelled, row.State)
	require.Len(t, row.Errors, 1)
	assert.Contains(t, row.Errors[0].Error, "(permanent error): gone")
}

func TestPolicyOutlastsRiversOwnLimit(t *testing.T) {
	row := newQueue(t).start(retry.Policy{MaxAttempts: 27, Backoff: retry.Fixed(0)}, fails(io.EOF)).insert().last()
	assert.Equal(t, 27, row.Attempt)
}

func TestZeroMaxAttemptsAllowsEveryStep(t *testing.T) {
	row := newQueue(t).start(retry.Policy{Backoff: make(retry.Steps, 7)}, fails(io.EOF)).insert().last()
	assert.Equal(t, 8, row.Attempt)
	assert.Contains(t, row.Errors[len(row.Errors)-1].Error, "gave up after 8 attempts")
}

func TestPollOutlastsMaxAttempts(t *testing.T) {
	row := newQueue(t).start(retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(0)}, func(_ context.Context, j *job) error {
		if j.Attempt < 4 {
			return retry.ErrNotReady
		}
		return nil
	}).insert().last()
	assert.Equal(t, rivertype.JobStateCompleted, row.State)
}

func TestSecondWorkerCarriesOnBetweenAttempts(t *testing.T) {
	q := newQueue(t)
	p := retry.Policy{Backoff: retry.Steps{0, 3 * time.Second, time.Hour}, Jitter: retry.NoJitter()}
	first := q.start(p, fails(io.EOF)).insert()
	first.next()
	first.next()
	first.stop()

	row := q.start(p, fails(io.EOF)).next()
	assert.Equal(t, 3, row.Attempt)
	assert.NotEqual(t, row.AttemptedBy[1], row.AttemptedBy[2])
	assertWait(t, time.Hour, row)
}

// stopDuringSecondAttempt leaves a job whose second attempt was stopped, and ended with err.
func stopDuringSecondAttempt(q queue, p retry.Policy, err error) client {
	running := make(chan struct{})
	c := q.start(p, func(ctx context.Context, j *job) error {
		if j.Attempt == 1 {
			return io.EOF
		}
		close(running)
		<-ctx.Done()
		return err
	}).insert()
	<-running
	c.stop()
	return c
}

func TestSecondWorkerCarriesOnAnInterruptedAttempt(t *testing.T) {
	q := newQueue(t)
	p := retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(0)}
	stopDuringSecondAttempt(q, p, errors.New("signal: killed"))

	row := q.start(p, fails(nil)).next()
	assert.Equal(t, rivertype.JobStateCompleted, row.State)
	assert.Equal(t, 2, row.Attempt, "the stop cost no attempt")
}

func TestInterruptedAttemptWithUnknownOutcomeIsNotRepeated(t *testing.T) {
	c := stopDuringSecondAttempt(newQueue(t), retry.Policy{Backoff: retry.Fixed(0)}, errors.Join(retry.ErrOutcomeUnknown, context.Canceled))
	row, err := c.JobGet(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, rivertype.JobStateCancelled, row.State)
}

func TestPanicsFollowThePolicyToo(t *testing.T) {
	p := retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(100 * time.Millisecond), Jitter: retry.NoJitter()}
	c := newQueue(t).start(p, func(context.Context, *job) error { panic("bug") }).insert()
	assertWait(t, 100*time.Millisecond, c.next())
	row := c.last()
	require.Len(t, row.Errors, 3, "two panics, and the give-up")
	assert.Regexp(t, `gave up after 2 attempts .*: bug`, row.Errors[2].Error)
}

func TestSnoozeIsNoFailure(t *testing.T) {
	snoozed := false
	row := newQueue(t).start(retry.Policy{MaxAttempts: 1}, func(context.Context, *job) error {
		if snoozed = !snoozed; snoozed {
			return river.JobSnooze(time.Millisecond)
		}
		return nil
	}).insert().last()
	assert.Equal(t, rivertype.JobStateCompleted, row.State)
}

func TestInvalidPolicyIsRefused(t *testing.T) {
	_, err := configure(retry.Policy{Budget: -1}, fails(nil))
	assert.ErrorIs(t, err, retry.ErrInvalidPolicy)
}
