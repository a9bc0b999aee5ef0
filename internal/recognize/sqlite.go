package recognize

import (
	"reflect"
	"strings"
)

func sqliteType(t errorType) reader {
	const mattn = "github.com/mattn/go-sqlite3"
	switch {
	case t.is(mattn, "Error"):
		return func(err error, _ Flags) Verdict { return sqliteVerdict(err, intOf(fieldOf(err, "Code"))) }
	case t.is(mattn, "ErrNo"), t.is(mattn, "ErrNoExtended"):
		return func(err error, _ Flags) Verdict { return sqliteVerdict(err, intOf(reflect.ValueOf(err))) }
	case t.is("modernc.org/sqlite", "Error"):
		return func(err error, _ Flags) Verdict { return sqliteVerdict(err, err.(interface{ Code() int }).Code()) }
	}
	return nil
}

func sqliteVerdict(err error, extended int) Verdict {
	switch extended & 0xff { // the primary code
	case 5, 6: // BUSY, LOCKED
		return code(Transient).with(notCommitted | leftOpen)
	case 19: // CONSTRAINT; at COMMIT, a deferred one
		return code(Permanent).with(notCommitted | leftOpen)
	case 1: // ERROR
		// Cleaning up after a failure that has already ended the transaction.
		if msg := err.Error(); strings.Contains(msg, "no transaction is active") || strings.Contains(msg, "no such savepoint") {
			return ranked(rankFollowUp, Permanent)
		}
		return code(Permanent)
	case 8, 18, 20, 23, 25, 26: // READONLY, TOOBIG, MISMATCH, AUTH, RANGE, NOTADB
		return code(Permanent)
	}
	return Verdict{}
}
