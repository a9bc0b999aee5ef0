package clients_test

import (
	"encoding/binary"
	"errors"
	"io"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

func TestSQLServer(t *testing.T) {
	for class, numbers := range map[retry.Class][]int32{
		transient: {1205, 1222, 3960, 4060, 4221, 40143, 40540, 40613}, overloaded: {40501}, permanent: {2627, 208, 18456}, unknown: {0, 50000},
	} {
		for _, number := range numbers {
			judged(t, class, "", mssql.Error{Number: number})
		}
	}
	for number, inDoubt := range map[int32]bool{1205: false, 41305: false, 40613: true, 3902: true} {
		assert.Equal(t, inDoubt, errors.Is(retrysql.CommitError(mssql.Error{Number: number}), retry.ErrOutcomeUnknown), number)
	}
}

// refuseLogin speaks enough of TDS to answer one login with errors of these numbers, and returns the driver's error.
func refuseLogin(t *testing.T, numbers ...uint32) error {
	preLogin := []byte{1, 0, 6, 0, 1, 0xff, 2} // one option: no encryption
	var refusal []byte
	for _, number := range numbers {
		refusal = binary.LittleEndian.AppendUint32(append(refusal, 0xaa, 14, 0), number)
		refusal = append(refusal, make([]byte, 10)...) // no state, class, message, names or line
	}
	refusal = append(append(refusal, 0xfd, 2), make([]byte, 11)...) // done, with an error

	listener := listen(t)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for _, reply := range [][]byte{preLogin, refusal} {
			header := make([]byte, 8)
			_, _ = io.ReadFull(conn, header)
			_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint16(header[2:]))-8)
			_, _ = conn.Write(append([]byte{4, 1, 0, byte(8 + len(reply)), 0, 0, 1, 0}, reply...))
		}
	}()
	connector, err := mssql.NewConnector("sqlserver://test:test@" + listener.Addr().String() + "?encrypt=disable")
	require.NoError(t, err)
	return errOf(connector.Connect(t.Context()))
}

func TestSQLServerLogin(t *testing.T) {
	judged(t, permanent, "18456", refuseLogin(t, 18456))
	judged(t, transient, "18456", refuseLogin(t, 4060, 18456)) // the database is still starting
}
