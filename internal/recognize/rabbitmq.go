package recognize

import "strings"

func rabbitMQType(t errorType) reader {
	if t.is("github.com/rabbitmq/amqp091-go", "Error") {
		return readRabbitMQ
	}
	return nil
}

// readRabbitMQ needs the words too, as the server gives one code to what passes and to what does not.
func readRabbitMQ(err error, _ Flags) Verdict {
	return code(rabbitMQClass(intOf(fieldOf(err, "Code")), stringOf(fieldOf(err, "Reason"))))
}

func rabbitMQClass(number int, reason string) Class {
	switch {
	case containsAny(reason, ") is reached", " has reached the "): // a limit on connections, channels or queues
		return Overloaded
	case strings.Contains(reason, " returned an error: "): // the backend that checks access has failed
		return Unknown
	}
	switch number {
	case 311, 405: // too large for now; another connection has locked the queue
		return Transient
	case 320, 501: // the server closed the connection; the socket broke
		return Dropped
	case 403:
		switch {
		case strings.HasSuffix(reason, " in exclusive use"): // by another consumer
			return Transient
		case reason == "no access to this vhost": // the client's guess, when the socket closes during that step
			return Unknown
		}
		return Permanent
	case 404:
		if !strings.HasPrefix(reason, "NOT_FOUND - ") || strings.HasPrefix(reason, "NOT_FOUND - no ") {
			return Permanent // the server's other reasons are about a queue whose node or process is down
		}
	case 406:
		if startsWithAny(reason, "PRECONDITION_FAILED - delivery acknowledgement", "PRECONDITION_FAILED - consumer ack timed out") {
			return Dropped // a slow consumer has lost its channel
		}
		return Permanent
	case 502, 540: // a bad field; not implemented
		return Permanent
	case 504:
		if reason == "channel id space exhausted" {
			return Overloaded
		}
		return Dropped
	case 506:
		return Overloaded
	case 530:
		if startsWithAny(reason, "NOT_ALLOWED - vhost ", "NOT_ALLOWED - access to vhost ") && !strings.HasSuffix(reason, " is down") {
			return Permanent
		}
	}
	return Unknown
}
