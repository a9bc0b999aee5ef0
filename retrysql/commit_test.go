package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

type (
	listError []string
	loopError struct{}
)

func (listError) Error() string     { return "cannot be compared" }
func (loopError) Error() string     { return "wraps itself" }
func (e loopError) Unwrap() []error { return []error{e, e} }

// failedCommits has the errors of a first COMMIT, with the number of COMMITs that must come of each.
var failedCommits = []struct {
	errs    []error
	commits int
	unknown bool
}{
	{[]error{
		stateError("40001"), stateError("40P01"), fmt.Errorf("%w: %w", stateError("40001"), stateError("40P01")),
		errors.New("Error 1213 (40001): Deadlock"), errors.New("Error 1205 (HY000): Lock wait"),
		errors.New("Error 9007 (HY000): Write conflict"), errors.New("Error 3101 (HY000): Plugin instructed the server to rollback"),
		errors.New("commit unexpectedly resulted in rollback"),
	}, 2, false},
	{[]error{stateError("23505"), errors.New("duplicated key not allowed")}, 1, false},
	{[]error{
		io.EOF, driver.ErrBadConn, context.DeadlineExceeded, errors.New("conn closed"), errors.Join(stateError("40001"), io.EOF),
		stateError(""), stateError("40003"), stateError("08006"), stateError("57P01"), stateError("57014"), stateError("58030"),
		errors.New("Error 1927 (70100): Connection was killed"), errors.New("Error 1180 (HY000): Got error during COMMIT"),
		errors.New("Error 1105 (HY000): Unknown error"), errors.New("Error 4012 (25000): Transaction result is unknown"),
		errors.New("Error 1047 (08S01): WSREP has not yet prepared node"), stateError("53100"), stateError("55000"), stateError("ZZ001"),
	}, 1, true},
}

// eachFailedCommit checks the one rule on a way to run a transaction, which returns how often it has committed.
func eachFailedCommit(t *testing.T, transact func(commitErr error) (int, error)) {
	for _, tt := range failedCommits {
		for _, commitErr := range tt.errs {
			commits, err := transact(commitErr)
			assert.Equal(t, tt.commits, commits, commitErr)
			assert.Equal(t, tt.commits == 1, errors.Is(err, commitErr), commitErr)
			assert.Equal(t, tt.unknown, errors.Is(err, retry.ErrOutcomeUnknown), commitErr)
		}
	}
}

func TestCommitErrorLetsOnlyAProvenRollbackBeRepeated(t *testing.T) {
	eachFailedCommit(t, func(commitErr error) (int, error) {
		d := &fakeDriver{commitErr: commitErr}
		err := instant().Do(t.Context(), func(context.Context) error { return retrysql.CommitError(d.Commit()) })
		return d.commits, err
	})
}

func TestCommitErrorLeavesNilAndARefusalAsTheyAre(t *testing.T) {
	assert.NoError(t, retrysql.CommitError(nil))
	assert.Equal(t, stateError("40001"), retrysql.CommitError(stateError("40001")))
}

func TestAwkwardErrorsAreOrdinaryFailures(t *testing.T) {
	for _, odd := range []error{(*net.OpError)(nil), (*stateError)(nil), listError{"a"}} {
		assert.Equal(t, retry.ClassPermanent, retry.Classify(retrysql.CommitError(odd)), "%T", odd)

		d := &fakeDriver{} // from a driver, a typed nil would panic in database/sql itself
		assert.Error(t, run(t, d, retry.Policy{}, func(context.Context, *sql.Tx) error { return odd }))
		assert.Equal(t, 5, d.rollbacks, "%T", odd)

		tx := &fakeTx{commitErr: odd, rollbackErr: odd}
		assert.Error(t, tx.run(t.Context(), instant(), nil))
		assert.Error(t, tx.run(t.Context(), instant(), odd))
		assert.Equal(t, 1, tx.commits, "%T", odd)
	}
	assert.ErrorContains(t, retrysql.CommitError(loopError{}), "outcome unknown")
}
