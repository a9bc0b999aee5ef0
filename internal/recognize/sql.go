package recognize

var sqlTexts = []text{
	{is: "sql: database is closed", class: Permanent},
	{starts: `sql: unknown driver "`, class: Permanent},
	{starts: "sql: expected ", class: Permanent}, // another number of arguments
}

type sqlStater interface{ SQLState() string }

func sqlStateMethod(t errorType) reader {
	if !implements[sqlStater](t) {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		state := err.(sqlStater).SQLState()
		if v, special := postgresSpecialCase(err, state); special {
			return v.with(stateFlags(state))
		}
		return stateVerdict(state)
	}
}

func stateVerdict(state string) Verdict { return code(stateClass(state)).with(stateFlags(state)) }

func stateClass(state string) Class {
	switch state {
	case "P0001", "P0002", "P0003", "P0004": // a trigger or a procedure has refused; MySQL has class 45 for that
		return Permanent
	case "42P05": // behind a pooler, the name of a prepared statement is taken on some connections only
		return Unknown
	case "08003", "08006", "57P01", "57P02",
		"57P05", "25P03", "25P04": // the server ended a session or transaction that lasted too long
		return Dropped
	case "40001", "40P01", "55P03", "57P03", "08001", "08004",
		"40003", "08007", // but see stateFlags
		"25006": // read-only, as after a failover
		return Transient
	}
	switch stateGroup(state) {
	case "0A", "21", "22", "23", "28", "2B", "3D", "3F", "42", "44", "45", "54":
		return Permanent
	case "53":
		return Overloaded
	}
	return Unknown
}

// stateFlags lists the states that prove that a COMMIT has failed. Any other may not:
// OceanBase, for one, says "result is unknown" under 25000.
func stateFlags(state string) Flags {
	switch state {
	case "40003", "08007": // the server itself does not know whether the work took effect
		return OutcomeUnknown
	case "40001", "40P01", "55P03":
		return notCommitted | Conflict
	case "25006":
		return notCommitted | readOnly | badConnection
	case "25P02", "25P03", "25P04": // the transaction was aborted, or lasted too long
		return notCommitted
	}
	switch stateGroup(state) {
	case "21", "22", "23", "27", "42", "44", "45", "P0", // a deferred constraint or trigger has refused
		"40": // transaction rollback
		return notCommitted
	}
	return commitInDoubt
}

// stateGroup returns what the SQL standard calls the class of a state, and ""
// for a malformed one.
func stateGroup(state string) string {
	if len(state) != 5 {
		return ""
	}
	return state[:2]
}
