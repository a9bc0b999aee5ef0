package recognize

import "time"

// Class is retry.Class with two more values. The values rise with their gravity,
// so max settles a disagreement.
type Class int

// The classes, as documented in the root package.
const (
	Unknown Class = iota
	Transient
	Dropped
	Overloaded
	Canceled // permanent to a loop, but no fault of the work
	Invalid  // likewise: the policy of an inner loop is
	Permanent
)

// Verdict is what is known of an error, or of several that have been combined.
// It has no more than four fields, so that the compiler keeps it in registers.
type Verdict struct {
	RetryAfter time.Duration
	Flags      Flags

	// cause is the Class of what happened on this side: a reset, a timeout, a
	// missing file. Nothing outranks it, and only a graver class replaces it.
	cause uint8

	// answer is what the other side said.
	answer answer
}

// answer is a class with the rank of its evidence in the bits above, so that max
// picks the better evidence, and between equals the graver class.
type answer uint8

// The ranks, from the weakest evidence to the best. One error often holds several
// answers, such as a status and a code, and the one with the highest rank counts.
//
// A status or a code that we know for certain is weighed against the cause, and the
// graver wins. The other ranks are guesses about types that are not in the table,
// or about a body, and count only if there is no cause.
const (
	rankBody         answer = (iota + 1) << 3 // the body could not be parsed, or gives a vague reason; set aside if there is a failed status
	rankVagueStatus                           // a field Status, which a wrapper may have set for its own callers
	rankStatusField                           // a status in a field of an unlisted type
	rankConvention                            // a gRPC-style code or a wait in an unlisted type
	rankStatus                                // a bare HTTP status
	rankAWSStyleCode                          // a well-known code, such as one of AWS's, in an unlisted type

	// rankFollowUp is a code that may only follow from another failure, as "no such
	// savepoint" follows a deadlock. It is set aside if it is joined to one.
	rankFollowUp

	rankCode // a specific code

	classBits answer = 1<<3 - 1
)

// Flags say what is known of an error besides its class.
type Flags uint32

// The flags.
const (
	OutcomeUnknown Flags = 1 << iota // the work may have taken effect
	Conflict                         // it lost against another transaction, which may have rolled back its own
	Dial                             // no connection was made
	Timeout                          // time ran out
	Transport                        // TLS, a proxy or the client itself failed the request, so the service gave no answer
	RateLimit                        // the other side says that this client asks too often
	DoNotRetry                       // the other side says not to retry, which is no rate limit whatever else it says
	HasRetryAfter                    // the other side says when to come back, even if that is now
	HidesCause                       // the error has no Unwrap, but [HiddenCause] may find its cause
	ClassOnly                        // from above: nobody will ask for the wait, so a reader may leave it out
	HasIs                            // the error has an Is method, so it may match a sentinel of the caller

	neverSent     // from an HTTP transport, it proves that the server saw no request
	notCommitted  // as the answer to COMMIT, it proves that nothing was committed
	commitInDoubt // it is an answer from a database that proves no such thing
	leftOpen      // as the answer to COMMIT, it may have left the transaction open
	readOnly      // the statement writes, and the database or the transaction does not allow that
	badConnection // no retry on this connection to the database can work
	failedStatus  // there is an HTTP status of 400 or more, with a class or without
	retriedStatus // that status is not Permanent
	serverStatus  // that status is 500 or more
	badRequest    // that status is 400
	retryable     // the error says of itself that a retry may help
	besideFailure // a branch of a join is a failure from which another may follow; see rankFollowUp
	httpRequest   // what it wraps came from an HTTP transport
	socketIO      // what it wraps came from reading or writing a socket
	quoting       // what it wraps is the words of a server
)

func cause(class Class) Verdict { return Verdict{cause: uint8(class)} }

func code(class Class) Verdict { return ranked(rankCode, class) }

func ranked(rank answer, class Class) Verdict {
	if class == Unknown {
		return Verdict{}
	}
	return Verdict{answer: rank | answer(class)}
}

// limitIfOverloaded is ranked for a set of codes in which Overloaded always means a rate limit.
func limitIfOverloaded(rank answer, class Class) Verdict {
	if class == Overloaded {
		return ranked(rank, class).with(RateLimit)
	}
	return ranked(rank, class)
}

func (v Verdict) with(flags Flags) Verdict {
	v.Flags |= flags
	return v
}

func (v Verdict) after(wait time.Duration) Verdict {
	if v.RetryAfter = max(0, wait); wait > 0 {
		v.Flags |= HasRetryAfter
	}
	return v
}

func (v Verdict) rank() answer { return v.answer &^ classBits }

// Has reports whether the flag is set.
func (v Verdict) Has(flag Flags) bool { return v.Flags&flag != 0 }

// Beneath returns what to tell [Read] about the errors that v's error wraps.
func (v Verdict) Beneath(above Flags) Flags {
	if v.answer != 0 { // a wait beneath it can change its class: see ChainEnded
		above &^= ClassOnly
	}
	return above&^quoting | v.Flags
}

// Class settles the class.
func (v Verdict) Class() Class {
	cause, answered := Class(v.cause), Class(v.answer&classBits)
	switch rank := v.rank(); {
	case rank == rankFollowUp && v.Has(besideFailure), rank == rankBody && v.Has(failedStatus):
		// Set aside: it only follows from another part.
	case rank == rankCode, rank == rankFollowUp, rank == rankStatus:
		return max(cause, answered)
	case cause == Unknown:
		cause = answered
	}
	if cause == Unknown && v.Has(retryable) {
		return Transient
	}
	return cause
}

// As returns v with the given class, whatever the evidence.
func (v Verdict) As(class Class) Verdict {
	v.cause, v.answer = uint8(class), 0
	return v
}

// AnswerOnly returns v without what happened on this side, such as a missing file.
func (v Verdict) AnswerOnly() Verdict {
	v.cause = 0
	return v
}

// Over combines v with the verdict on what its error wraps. The better evidence
// wins, and the outer wait.
func (v Verdict) Over(inner Verdict) Verdict {
	if v.RetryAfter == 0 {
		v.RetryAfter = inner.RetryAfter
	}
	v.Flags |= inner.Flags
	v.cause, v.answer = max(v.cause, inner.cause), max(v.answer, inner.answer)
	return v
}

// Beside combines two branches of a join. The longer wait wins, and the graver
// class, unless that only follows from the other.
func (v Verdict) Beside(other Verdict) Verdict {
	flags, wait := v.Flags|other.Flags, max(v.RetryAfter, other.RetryAfter)
	if v.canCauseFollowUp() || other.canCauseFollowUp() {
		flags |= besideFailure
	}
	v.Flags, other.Flags = flags, flags
	if a, b := weightInJoin(v.Class()), weightInJoin(other.Class()); b > a || b == a && other.winsTieWith(v) {
		v = other
	}
	v.RetryAfter = wait
	return v
}

// weightInJoin puts a cancellation below every class but Unknown. Beside a failure
// that has a class it only follows from that, as when a fan-out cancels its siblings.
func weightInJoin(class Class) int {
	if class == Canceled {
		return 1
	}
	return 2 * int(class)
}

// canCauseFollowUp leaves out a failed dial, which draws no answer from anybody.
func (v Verdict) canCauseFollowUp() bool {
	class := v.Class()
	return class != Unknown && class < Canceled && !v.Has(Dial)
}

// winsTieWith decides between equal classes, in favour of the verdict that no later branch can set aside.
func (v Verdict) winsTieWith(other Verdict) bool {
	if v.canBeSetAside() != other.canBeSetAside() {
		return other.canBeSetAside()
	}
	return v.cause > other.cause || v.cause == other.cause && v.answer > other.answer
}

func (v Verdict) canBeSetAside() bool {
	return (v.rank() == rankFollowUp || v.rank() == rankBody) && Class(v.cause) != Permanent
}
