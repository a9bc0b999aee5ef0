package clients_test

import (
	"errors"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

func TestSQLServer(t *testing.T) {
	for class, numbers := range map[retry.Class][]int32{
		transient: {1205, 1222, 3960, 40613}, overloaded: {40501}, permanent: {2627, 208, 18456}, unknown: {0, 50000},
	} {
		for _, number := range numbers {
			judged(t, class, "", mssql.Error{Number: number})
		}
	}
	for number, inDoubt := range map[int32]bool{1205: false, 41305: false, 40613: true, 3902: true} {
		assert.Equal(t, inDoubt, errors.Is(retrysql.CommitError(mssql.Error{Number: number}), retry.ErrOutcomeUnknown), number)
	}
}
