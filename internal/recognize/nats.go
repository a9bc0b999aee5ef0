package recognize

import "strings"

var natsTexts = []text{{starts: "nats: ", read: readNATS}}

func natsType(t errorType) reader {
	switch {
	case !t.under("github.com/nats-io/nats.go"):
	case t.name == "natsProtoErr", t.name == "jsError":
		return byText(natsTexts)
	case t.name == "APIError":
		return readJetStream
	}
	return nil
}

// readJetStream reads an answer from JetStream, whose Code is an HTTP status.
func readJetStream(err error, _ Flags) Verdict {
	if number := fieldOf(err, "ErrorCode"); number.CanUint() {
		switch number.Uint() {
		case 10070, 10071, 10164, // the stream or the key has changed since it was read
			10158, 10163, // an earlier message is still being stored
			10005, 10180, // too few servers are up; a replica lags
			10124, 10202, 10226, // the stream or the cluster is being changed
			10105,        // the consumer's last client has not gone yet
			10176, 10208: // the server has abandoned a batch
			return code(Transient)
		case 10002, 10026, 10027: // limits on an account's resources, on consumers and on streams
			return code(Overloaded)
		}
	}
	return status(rankStatus, intOf(fieldOf(err, "Code")), nil)
}

// readNATS ignores letter case, as the client passes some messages on in the server's own.
func readNATS(err error, msg string, above Flags) Verdict {
	return match(natsMessages, err, strings.ToLower(msg), above)
}

var natsMessages = []text{
	{starts: "nats: authorization violation", class: Permanent},
	{starts: "nats: permissions violation", class: Permanent},
	{starts: "nats: authentication revoked", class: Permanent},
	{starts: "nats: maximum payload", class: Permanent},
	{starts: "nats: invalid subject", class: Permanent},
	{starts: "nats: invalid stream name", class: Permanent},
	{starts: "nats: invalid consumer name", class: Permanent},
	{starts: "nats: invalid bucket name", class: Permanent},
	{starts: "nats: invalid key", class: Permanent},
	{is: "nats: bucket not found", class: Permanent},
	{is: "nats: key not found", class: Permanent},
	{is: "nats: object not found", class: Permanent},

	{starts: "nats: maximum connections exceeded", class: Overloaded},
	{starts: "nats: server maximum connections exceeded", class: Overloaded},
	{starts: "nats: maximum account active connections exceeded", class: Overloaded},

	{is: "nats: connection closed", class: Dropped}, // it never reopens, but an attempt may dial anew
	{is: "nats: stale connection", class: Dropped},

	{starts: "nats: no responders", class: Transient},
	{starts: "nats: no servers available", class: Transient},
	{is: "nats: no response from stream", class: Transient},
	{starts: "nats: timeout", class: Transient},
}
