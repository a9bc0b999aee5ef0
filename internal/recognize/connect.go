package recognize

import (
	"reflect"
	"time"
)

func connectType(t errorType) reader {
	if t.name == "Error" && (t.under("connectrpc.com/connect") || t.under("github.com/bufbuild/connect-go")) {
		return readConnect
	}
	return nil
}

func readConnect(err error, _ Flags) Verdict {
	class, _ := grpcClass(codeName(reflect.ValueOf(err)))
	if class == Overloaded && connectTooLarge(err) {
		class = Permanent
	}
	// It wraps the server's message as a plain error, which must not pass for one of this process.
	return code(class).with(quoting).after(connectHint(err))
}

func connectTooLarge(err error) bool {
	e, ok := err.(interface{ Message() string })
	return ok && (grpcTooLarge(e.Message()) ||
		startsWithAny(e.Message(), "message size ", "compressed message size ", "message is larger than configured max"))
}

func connectHint(err error) time.Duration {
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
