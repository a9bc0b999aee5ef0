package recognize

import (
	"reflect"
	"strings"
)

func sqliteType(t errorType) reader {
	const mattn = "github.com/mattn/go-sqlite3"
	switch {
	case t.is(mattn, "Error"):
		return func(err error, _ Flags) Verdict {
			return sqliteVerdict(err, max(intOf(fieldOf(err, "Code")), intOf(fieldOf(err, "ExtendedCode"))))
		}
	case t.is(mattn, "ErrNo"), t.is(mattn, "ErrNoExtended"):
		return func(err error, _ Flags) Verdict { return sqliteVerdict(err, intOf(reflect.ValueOf(err))) }
	case t.is("modernc.org/sqlite", "Error"):
		return func(err error, _ Flags) Verdict { return sqliteVerdict(err, err.(interface{ Code() int }).Code()) }
	}
	return nil
}

func sqliteVerdict(err error, extended int) Verdict {
	switch extended {
	case 513, 769, // ERROR_RETRY, ERROR_SNAPSHOT
		264, 520, 776, 1032, 1288: // READONLY until a writer has recovered the file, or until it is opened again
		return Verdict{}
	}
	switch extended & 0xff { // the primary code
	case 5, 6: // BUSY, LOCKED
		return code(Transient).with(notCommitted | leftOpen | Conflict)
	case 19: // CONSTRAINT; at COMMIT, a deferred one
		return code(Permanent).with(notCommitted | leftOpen)
	case 1: // ERROR
		switch msg := err.Error(); {
		case containsAny(msg, "no transaction is active", "no such savepoint"): // cleaning up after a failure that ended the transaction
			return ranked(rankFollowUp, Permanent)
		case strings.Contains(msg, "cannot start a transaction within"): // one was left open on this connection of the pool
			return Verdict{}
		}
		return code(Permanent)
	case 8, 18, 20, 23, 25, 26: // READONLY, TOOBIG, MISMATCH, AUTH, RANGE, NOTADB
		return code(Permanent)
	}
	return Verdict{}
}
