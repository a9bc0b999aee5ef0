package recognize

import "strings"

var natsTexts = []text{{starts: "nats: ", read: readNATS}}

func natsType(t errorType) reader {
	if t.is("github.com/nats-io/nats.go", "natsProtoErr") {
		return byText(natsTexts)
	}
	return nil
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
	{is: "nats: invalid subject", class: Permanent},

	{starts: "nats: maximum connections exceeded", class: Overloaded},
	{starts: "nats: server maximum connections exceeded", class: Overloaded},
	{starts: "nats: maximum account active connections exceeded", class: Overloaded},

	{is: "nats: connection closed", class: Dropped}, // it never reopens, but an attempt may dial anew
	{is: "nats: stale connection", class: Dropped},

	{starts: "nats: no responders", class: Transient},
	{starts: "nats: no servers available", class: Transient},
	{is: "nats: timeout", class: Transient},
}
