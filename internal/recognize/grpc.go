package recognize

import (
	"reflect"
	"strings"
	"time"
)

const grpcStart = "rpc error: code = "

var grpcTexts = []text{{starts: grpcStart, read: func(_ error, msg string, _ Flags) Verdict { return readGRPCText(msg) }}}

func grpcType(t errorType) reader {
	if t.pkg != "google.golang.org/grpc/internal/status" {
		return nil
	}
	return func(err error, _ Flags) Verdict { return readGRPCText(err.Error()).after(grpcHint(err)) }
}

func readGRPCText(msg string) Verdict {
	rest, isStatus := strings.CutPrefix(msg, grpcStart)
	name, desc, hasDesc := strings.Cut(rest, " desc = ")
	if !isStatus || !hasDesc {
		return Verdict{}
	}
	class, known := grpcClass(name)
	if !known || name == "ResourceExhausted" && grpcTooLarge(desc) {
		class = Permanent
	}
	if name == "Unavailable" && grpcHandshakeRefused(desc) {
		return code(Permanent).with(Transport)
	}
	return code(class)
}

// grpcClass judges a code by its name, in any letter case, with underscores or without.
func grpcClass(name string) (class Class, known bool) {
	switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
	case "unknown", "internal":
		return Unknown, true
	case "resourceexhausted":
		return Overloaded, true
	case "unavailable", "aborted", "deadlineexceeded":
		return Transient, true
	case "canceled", "cancelled":
		return Canceled, true
	case "invalidargument", "notfound", "alreadyexists", "permissiondenied",
		"failedprecondition", "outofrange", "unimplemented", "dataloss", "unauthenticated":
		return Permanent, true
	}
	return Unknown, false
}

// grpcTooLarge tells a message above either side's size limit from a lack of room, which has the same code.
func grpcTooLarge(desc string) bool {
	return startsWithAny(desc,
		"grpc: received message",
		"grpc: message after decompression",
		"grpc: message too large",
		"trying to send message larger than max")
}

// grpcHandshakeRefused tells a refused certificate from a refused connection. gRPC
// gives both the same code and flattens the cause into text, so this peels off
// its fixed layers and looks at what the cause starts with.
func grpcHandshakeRefused(desc string) bool {
	desc = strings.TrimPrefix(desc, "last connection error: ")
	why, ok := strings.CutPrefix(desc, `connection error: desc = "`)
	if !ok {
		return false
	}
	why = strings.TrimPrefix(why, "transport: authentication handshake failed: ")
	why = strings.TrimPrefix(why, "error reading server preface: ")
	return match(tlsTexts, nil, why, 0).Class() == Permanent || startsWithAny(why,
		"x509: ",
		"tls: failed to verify certificate",
		"tls: first record does not look like a TLS handshake",
		"remote error: tls: handshake failure",
		"remote error: tls: bad certificate",
		"remote error: tls: unsupported certificate",
		"remote error: tls: revoked certificate",
		"remote error: tls: expired certificate",
		"remote error: tls: unknown certificate",
		"remote error: tls: certificate required",
		"remote error: tls: protocol version not supported")
}

// grpcHint reads RetryInfo from its bytes. Status.Details would decode it only
// in a program that happens to link the errdetails package.
func grpcHint(err error) time.Duration {
	defer ignorePanic()
	grpcStatus := call(reflect.ValueOf(err).MethodByName("GRPCStatus"))
	details := field(call(grpcStatus.MethodByName("Proto")), "Details")
	for i := range lengthOf(details) {
		if detail := details.Index(i); strings.HasSuffix(stringOf(field(detail, "TypeUrl")), "/"+retryInfoName) {
			return retryInfoDelay(valueOf[[]byte](field(detail, "Value")))
		}
	}
	return 0
}
