package recognize

import (
	"encoding/binary"
	"math"
	"time"
)

// retryInfoName is the detail in which gRPC, connect and Google's APIs send a wait.
const retryInfoName = "google.rpc.RetryInfo"

// retryInfoDelay decodes that message. Its field 1 is a Duration, which has the
// seconds in field 1 and the nanoseconds in field 2.
func retryInfoDelay(message []byte) time.Duration {
	_, delay := protoField(message, 1)
	seconds, _ := protoField(delay, 1)
	nanos, _ := protoField(delay, 2)
	return protoDuration(int64(seconds), int64(int32(nanos)))
}

func protoDuration(seconds, nanos int64) time.Duration {
	switch {
	case seconds < 0, nanos < 0, nanos >= 1e9:
		return 0
	case seconds >= math.MaxInt64/int64(time.Second):
		return math.MaxInt64
	}
	return time.Duration(seconds)*time.Second + time.Duration(nanos)
}

// protoField returns a field of a protobuf message, as a number or as bytes. It
// gives up at a malformed field, and at the wire types that RetryInfo does not use.
func protoField(message []byte, field uint64) (number uint64, bytes []byte) {
	const varint, lengthDelimited = 0, 2
	for len(message) > 0 {
		tag, tagSize := binary.Uvarint(message)
		if tagSize <= 0 {
			break
		}
		value, valueSize := binary.Uvarint(message[tagSize:])
		if valueSize <= 0 {
			break
		}
		message, bytes = message[tagSize+valueSize:], nil
		if tag&7 == lengthDelimited && value <= uint64(len(message)) {
			value, bytes, message = 0, message[:value], message[value:]
		} else if tag&7 != varint {
			break
		}
		if tag>>3 == field {
			return value, bytes
		}
	}
	return 0, nil
}
