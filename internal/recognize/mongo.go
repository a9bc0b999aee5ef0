package recognize

import "errors"

var mongoTexts = []text{{is: "mongo: no documents in result", class: Permanent}}

type labeled interface{ HasErrorLabel(string) bool }

func mongoType(t errorType) reader {
	if implements[labeled](t) {
		return readMongo
	}
	if t.name == "ClientBulkWriteException" { // which has no labels
		return readMongoClientBulk
	}
	return nil
}

func readMongoClientBulk(err error, _ Flags) Verdict {
	if lengthOf(fieldOf(err, "WriteConcernErrors")) > 0 {
		return code(mongoCodesClass(err)).with(OutcomeUnknown)
	}
	if errors.Unwrap(err) != nil { // the write was cut short, and what it wraps says why
		return Verdict{}
	}
	return code(mongoCodesClass(err))
}

func readMongo(err error, _ Flags) Verdict {
	e := err.(labeled)
	var v Verdict
	switch {
	case e.HasErrorLabel("SystemOverloadedError"):
		v = code(Overloaded)
	case e.HasErrorLabel("NetworkError"):
		v = code(Dropped)
	case e.HasErrorLabel("TransientTransactionError"), e.HasErrorLabel("RetryableWriteError"):
		v = code(Transient)
	default:
		v = code(mongoCodesClass(err))
	}

	// Only the commit may be repeated, and not the transaction. A write that lacks
	// the acknowledgement of its replicas has been made on the primary.
	if e.HasErrorLabel("UnknownTransactionCommitResult") || field(fieldOf(err, "WriteConcernError"), "Code").IsValid() {
		return v.with(OutcomeUnknown)
	}
	if e.HasErrorLabel("TransientTransactionError") {
		return v.with(notCommitted | Conflict)
	}
	return v
}

func mongoCodesClass(err error) Class {
	class := mongoClass(intOf(fieldOf(err, "Code"))) // all there is in the error of a handshake
	if e, ok := err.(interface{ ErrorCodes() []int }); ok {
		for _, number := range e.ErrorCodes() {
			class = max(class, mongoClass(number))
		}
	}
	writes := fieldOf(err, "WriteErrors") // version 1 has no such method
	for i := range lengthOf(writes) {
		class = max(class, mongoClass(intOf(field(writes.Index(i), "Code"))))
	}
	return class
}

func mongoClass(number int) Class {
	switch number {
	case 13, 18, // denied, a failed login
		11000, 11001, 12582, // a duplicate key
		2, 9, 14, 66, 121, 10334: // a bad value, syntax or type; an immutable field; an invalid or oversized document
		return Permanent
	case 10107, 13435, 13436, 189, 11602, 134, // no primary, for now
		91, 11600, // shutting down
		6, 7, 89, 262, 9001, // between the servers
		24, 112: // a lock timeout, a write conflict
		return Transient
	}
	return Unknown
}
