package recognize

import (
	"errors"
	"reflect"

	"github.com/retry/retry/internal/errtree"
)

var kafkaTexts = []text{
	{starts: "kafka: client has run out of available brokers", class: Transient},
	{is: "kafka: tried to use a client that was closed", class: Permanent},
}

// kafkaType knows franz-go, sarama and kafka-go, which share the protocol's numbers.
func kafkaType(t errorType) reader {
	switch sarama := isSarama(t); {
	case t.is("github.com/twmb/franz-go/pkg/kerr", "Error"):
		return readFranz
	case isKafkaNumber(t):
		return readKafkaNumber
	case sarama && t.name == "ProducerErrors", t.is(kafkaGo, "WriteErrors"):
		return readKafkaBatch
	case sarama && t.name == "sentinelError":
		return byText(kafkaTexts)
	case sarama && t.name == "ConfigurationError":
		return always(cause(Permanent))
	}
	return nil
}

const kafkaGo = "github.com/segmentio/kafka-go"

func isSarama(t errorType) bool {
	return t.under("github.com/IBM/sarama") || t.under("github.com/Shopify/sarama")
}

func isKafkaNumber(t errorType) bool {
	return isSarama(t) && t.name == "KError" || t.is(kafkaGo, "Error")
}

func readFranz(err error, _ Flags) Verdict {
	v := limitIfOverloaded(rankCode, kafkaClass(intOf(fieldOf(err, "Code"))))
	if valueOf[bool](fieldOf(err, "Retriable")) {
		return v.with(retryable)
	}
	return v
}

func readKafkaNumber(err error, above Flags) Verdict {
	return limitIfOverloaded(rankCode, kafkaClass(intOf(reflect.Indirect(reflect.ValueOf(err))))).Over(readRetryable(err, above))
}

// kafkaClass does not take the protocol's "not retriable" for permanent: it says that of a rebalance.
func kafkaClass(number int) Class {
	switch number {
	case 10, 12, 18, 28, // too large
		29, 30, 31, 33, 53, 58, 65, // not authorised, or not logged in
		17, 21, 24, 26, 32, 37, 39, 40, 44, 50, 87, // an invalid topic, setting or record; not 38, which may mean that a broker is down
		35, 43, 76, // not supported
		36,     // the topic exists
		82, 90: // another instance has taken over
		return Permanent
	case 89: // a quota
		return Overloaded
	case 3, 5, 6, 8, 9, 41, 56, 72, 74, 75, 78, 80, 83, 100, 103, // a topic or its leader is on the move
		14, 15, 16, // so is a coordinator
		22, 25, 27, // a rebalance
		2, 7, 13, // a damaged message, a timeout, the network
		19, 20, // too few replicas
		51, 88, // a transaction is still open
		70, 71, 106: // a fetch session has ended
		return Transient
	}
	return Unknown
}

// readKafkaBatch judges a slice with an error for each record. It has an opinion
// only if no record can succeed: the rest of the batch may have been delivered, and
// only the caller knows whether another attempt would send that again.
func readKafkaBatch(err error, above Flags) Verdict {
	var v Verdict
	failures := reflect.ValueOf(err)
	for i := range lengthOf(failures) {
		failure := valueOf[error](failures.Index(i))
		if errtree.IsNil(failure) {
			continue
		}
		if inner := errors.Unwrap(failure); inner != nil {
			failure = inner // the number, without the record or the broker's words
		}
		if !isKafkaNumber(describe(reflect.TypeOf(failure))) || readKafkaNumber(failure, above).Class() != Permanent {
			return Verdict{}
		}
		v = code(Permanent)
	}
	return v
}
