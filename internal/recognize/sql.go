package recognize

import "errors"

type sqlStater interface{ SQLState() string }

func sqlClass(err error) Class {
	if e, ok := err.(sqlStater); ok {
		return stateClass(e.SQLState())
	}
	return Unknown
}

func stateClass(state string) Class {
	switch state {
	case "40003", "08007": // the server itself does not know whether the work took effect
		return Permanent
	case "08003", "08006", "57P01", "57P02":
		return Dropped
	case "40001", "40P01", "55P03", "57P03", "08001", "08004":
		return Transient
	}
	switch stateGroup(state) {
	case "0A", "22", "23", "28", "3D", "42":
		return Permanent
	case "53":
		return Overloaded
	}
	return Unknown
}

// pgxText knows what pgx says when it has found its connection broken.
func pgxText(msg string) Class {
	if msg == "conn closed" {
		return Dropped
	}
	return Unknown
}

// stateGroup returns what the SQL standard calls the class of a state, and ""
// for a malformed one.
func stateGroup(state string) string {
	if len(state) != 5 {
		return ""
	}
	return state[:2]
}

// RolledBack reports whether an error from COMMIT proves that the transaction
// did not take effect. Only an answer from the server can.
func RolledBack(err error) bool {
	for ; !IsNil(err); err = errors.Unwrap(err) {
		if e, ok := err.(sqlStater); ok {
			return stateProvesRollback(e.SQLState())
		}
		msg := plainText(err)
		if packageOf(err) == mysqlPackage {
			msg = err.Error()
		}
		if number, state, ok := parseMySQL(msg); ok {
			return number == mysqlLockWaitTimeout || stateProvesRollback(state)
		}
		// pgx and lib/pq, when an earlier statement had already aborted the transaction.
		if msg == "commit unexpectedly resulted in rollback" ||
			msg == "pq: could not complete operation in a failed transaction" {
			return true
		}
	}
	return false
}

func stateProvesRollback(state string) bool {
	switch stateGroup(state) {
	case "", "08", // the connection failed
		"57", "70", // the session was interrupted, perhaps after the commit
		"58", "XX", // the server failed, perhaps while it wrote its log
		"HY": // MySQL's "any other error"
		return false
	}
	return state != "40003"
}
