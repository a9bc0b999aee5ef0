package recognize

import (
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/retry/retry/internal/errtree"
)

func connectType(t errorType) reader {
	if t.name == "Error" && (t.under("connectrpc.com/connect") || t.under("github.com/bufbuild/connect-go")) {
		return readConnect
	}
	return nil
}

func readConnect(err error, _ Flags) Verdict {
	// It wraps the server's message as a plain error, which must not pass for one of this process.
	return connectVerdict(err).with(quoting).after(connectWait(err))
}

// connectVerdict tells the errors that connect makes by itself from a service's, which have the same codes.
func connectVerdict(err error) Verdict {
	name, msg := codeName(reflect.ValueOf(err)), err.(messager).Message()
	class, known := grpcClass(name)
	switch {
	case !known:
		return statusAsCode(rankCode, name)
	case class == Overloaded && (grpcTooLarge(msg) ||
		startsWithAny(msg, "message size ", "compressed message size ", "message is larger than configured max")),
		name == "internal" && strings.HasPrefix(msg, "marshal message"):
		return code(Permanent)
	case class == Canceled && (startsWithAny(msg, "stream error: ", "http2: stream closed", "client disconnected") ||
		errtree.InChain(errors.Unwrap(err), isBrokenConnection)),
		name == "invalid_argument" && startsWithAny(msg, "protocol error: incomplete envelope", "protocol error: promised "): // in older versions
		return code(Dropped).with(Transport)
	}
	return limitIfOverloaded(rankCode, class)
}

// isBrokenConnection knows a reset and a broken pipe, which connect's client takes for a cancellation.
func isBrokenConnection(err error) bool {
	read := errnoType(describe(reflect.TypeOf(err)))
	return read != nil && read(err, 0).Class() == Dropped
}

func connectWait(err error) time.Duration {
	defer ignorePanic()
	details := call(reflect.ValueOf(err).MethodByName("Details"))
	for i := range lengthOf(details) {
		detail, ok := details.Index(i).Interface().(interface {
			Type() string
			Bytes() []byte
		})
		if ok && detail.Type() == retryInfoName {
			return retryInfoDelay(detail.Bytes())
		}
	}
	return 0
}
