package retrybatch

import (
	"errors"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/steer"
)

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
func notStarted() *steer.Failure {
	return &steer.Failure{Err: errShutDown, Class: inspect.Transient, NotStarted: true, Reason: int(retry.ReasonShutdown)}
}

// shutDown ends the job between two items.
func shutDown() *itemFailure {
	s := because(errShutDown)
	s.endsJob = retry.ReasonShutdown
	return s
}
