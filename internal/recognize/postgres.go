package recognize

import "strings"

// postgresTexts are from pgx and lib/pq. The server's answers are read by their SQLSTATE.
var postgresTexts = []text{
	{is: "conn closed", class: Dropped},
	{is: "closed pool", class: Permanent},
	{is: "no rows in result set", class: Permanent}, // only later versions wrap sql.ErrNoRows
	{is: "too many rows in result set", class: Permanent},

	// lib/pq cannot use the connection string.
	{starts: "pq: wrong value for ", class: Permanent},
	{starts: "pq: unsupported sslmode ", class: Permanent}, // in earlier versions
	{starts: `missing "=" after `, class: Permanent},
	{is: "pq: SSL is not enabled on the server", class: Permanent, flags: Transport},

	// No host is of the kind that target_session_attrs asks for, as during a failover.
	{is: "read only connection", class: Transient},
	{is: "server is in standby mode", class: Transient},
	{is: "session is read-only", class: Transient},
	{is: "server is in hot standby mode", class: Transient},

	// An earlier statement had aborted the transaction. Its error, which the caller
	// ignored, may have been of any class.
	{is: "commit unexpectedly resulted in rollback", flags: notCommitted},
	{is: "pq: could not complete operation in a failed transaction", flags: notCommitted},
}

func postgresType(t errorType) reader {
	switch {
	case t.name == "ParseConfigError" && t.under("github.com/jackc/pgx"), t.is("github.com/jackc/pgconn", "parseConfigError"):
		return always(cause(Permanent))
	case t.name == "connLockError" && t.under("github.com/jackc"):
		return byText(postgresTexts)
	}
	return nil
}

// postgresSpecialCase knows the states that mean several things, which only the message tells apart.
func postgresSpecialCase(err error, state string) (v Verdict, special bool) {
	switch state {
	case "0A000":
		// lib/pq begins with READ WRITE, so this is all that it hears from a standby.
		if serverMessage(err) == "cannot set transaction read-write mode during recovery" {
			return code(Transient).with(readOnly | badConnection), true
		}
		// The routines hold whatever the server's language.
		routine, msg := stringOf(fieldOf(err, "Routine")), serverMessage(err)
		standby := routine == "GetSerializableTransactionSnapshot" || msg == "cannot use serializable mode in a hot standby"
		// The schema changed under a prepared statement. pgx then prepares it afresh, but lib/pq does not.
		stale := routine == "RevalidateCachedQuery" || msg == "cached plan must not change result type"
		return code(Transient).with(badConnection), standby || stale
	case "28000":
		return ranked(rankFollowUp, Permanent), refusedForLackOfTLS(serverMessage(err))
	case "08P01":
		return pgBouncerVerdict(serverMessage(err)), true
	}
	return Verdict{}, false
}

func serverMessage(err error) string { return stringOf(fieldOf(err, "Message")) }

// refusedForLackOfTLS knows the refusal that sslmode=prefer provokes: after any
// failure over TLS, it tries again without. In every language the message names
// pg_hba.conf, and ends in the state of the encryption. Without a message it may be that refusal.
func refusedForLackOfTLS(msg string) bool {
	encryption := msg[strings.LastIndexByte(msg, ',')+1:]
	return msg == "" || strings.Contains(msg, "pg_hba.conf") &&
		(encryption == " SSL off" || !strings.Contains(encryption, "SSL"))
}

// pgBouncerVerdict reads PgBouncer, which gives all its own errors the state for a violation of the protocol.
func pgBouncerVerdict(msg string) Verdict {
	switch {
	case msg == "SSL required":
		return ranked(rankFollowUp, Permanent)
	case startsWithAny(msg, "password authentication failed", "SASL authentication failed", "SCRAM authentication failed",
		"certificate authentication failed", "PAM authentication failed", `"trust" authentication failed`,
		"login rejected", "no such user", "no such database", "unsupported startup parameter"):
		return code(Permanent)
	case startsWithAny(msg, "no more connections allowed", "query_wait_timeout"):
		return code(Overloaded)
	case startsWithAny(msg, "server conn crashed"):
		return code(Dropped)
	}
	return Verdict{}
}
