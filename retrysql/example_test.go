package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

func ExampleTx() {
	db := sql.OpenDB(&fakeDriver{commitErr: io.EOF}) // loses the reply to COMMIT

	err := retrysql.Tx(context.Background(), retry.Policy{}, db, nil, func(context.Context, *sql.Tx) error {
		fmt.Println("running the statements")
		return nil
	})

	if errors.Is(err, retry.ErrOutcomeUnknown) {
		fmt.Println("it may have committed: look before trying again")
	}
	// Output:
	// running the statements
	// it may have committed: look before trying again
}
