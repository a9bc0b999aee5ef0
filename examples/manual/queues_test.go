package manual_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

type queuesMessage struct {
	Deliveries int
	result     error
	fate, want string
}

func (m *queuesMessage) Ack()                  { m.fate = "acknowledged" }
func (m *queuesMessage) Requeue(time.Duration) { m.fate = "requeued" }
func (m *queuesMessage) DeadLetter(error)      { m.fate = "dead-lettered" }

func TestQueuesWorker(t *testing.T) {
	ctx := t.Context()
	queue := []*queuesMessage{
		{Deliveries: 1, want: "acknowledged"},
		{Deliveries: 1, result: ErrSoldOut, want: "dead-lettered"},
		{Deliveries: 1, result: retry.ErrOutcomeUnknown, want: "dead-lettered"},
		{Deliveries: 19, result: io.EOF, want: "requeued"},
		{Deliveries: 20, result: io.EOF, want: "dead-lettered"},
	}
	handle := func(ctx context.Context, msg *queuesMessage) error { return errors.Join(ctx.Err(), msg.result) }
	var stop context.CancelFunc
	receive := func(context.Context) iter.Seq[*queuesMessage] {
		stop() // as a signal would, with these messages in hand
		return slices.Values(queue)
	}

	stopping, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	policy := retry.Policy{MaxAttempts: 20, Classify: retry.Match(retry.ClassPermanent, ErrSoldOut)}
	for msg := range receive(stopping) {
		if err := handle(ctx, msg); err == nil {
			msg.Ack()
		} else if wait, giveUp := policy.Next(retry.Attempt{Number: msg.Deliveries, Err: err}); giveUp == nil {
			msg.Requeue(wait)
		} else {
			msg.DeadLetter(giveUp)
		}
	}

	for _, msg := range queue {
		assert.Equal(t, msg.want, msg.fate, "delivery %d, with %v", msg.Deliveries, msg.result)
	}
}

func TestQueuesAFaultOfTheWorkerIsRequeued(t *testing.T) {
	allowList := retry.Policy{Classify: retry.Only(retry.Classify)}
	for _, err := range []error{
		context.Canceled,
		&retry.Error{Reason: retry.ReasonThrottled, Err: io.EOF},
		&retry.Error{Reason: retry.ReasonShutdown, Err: io.EOF},
		retry.Policy{Budget: -1}.Validate(),
	} {
		_, giveUp := allowList.Next(retry.Attempt{Number: 1, Err: err})
		assert.NoError(t, giveUp)
	}

	var log strings.Builder
	invalid := retry.Policy{Budget: -1, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	wait, giveUp := invalid.Next(retry.Attempt{Number: 1, Err: io.EOF})
	require.NoError(t, giveUp)
	assert.Equal(t, time.Minute, wait)
	assert.Contains(t, log.String(), `level=ERROR msg="invalid policy" error=`)
}

func requeueMisconfigured(err error) retry.Class {
	var e interface{ SQLState() string }
	if errors.As(err, &e) && (e.SQLState() == "28P01" || e.SQLState() == "42P01") { // PostgreSQL's codes
		return retry.ClassTransient
	}
	return retry.ClassUnknown
}

// queuesSQLError has the method that the errors of pgx and lib/pq have.
type queuesSQLError string

func (e queuesSQLError) Error() string    { return "SQLSTATE " + string(e) }
func (e queuesSQLError) SQLState() string { return string(e) }

func TestQueuesRequeueMisconfigured(t *testing.T) {
	for state, requeued := range map[queuesSQLError]bool{"28P01": true, "42P01": true, "23505": false} {
		failed := retry.Attempt{Number: 1, Err: fmt.Errorf("save: %w", state)}

		_, giveUp := retry.Policy{}.Next(failed)
		assert.Error(t, giveUp)

		_, giveUp = retry.Policy{Classify: requeueMisconfigured}.Next(failed)
		assert.Equal(t, requeued, giveUp == nil, state)
	}
}
