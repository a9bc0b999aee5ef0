package recognize

import (
	"reflect"
	"strconv"
	"strings"
	"time"
)

const grpcStart = "rpc error: code = "

var grpcTexts = []text{{starts: grpcStart, read: func(_ error, msg string, _ Flags) Verdict { return readGRPCText(msg) }}}

func grpcType(t errorType) reader {
	if t.pkg != "google.golang.org/grpc/internal/status" {
		return nil
	}
	return func(err error, above Flags) Verdict {
		v := readGRPCText(err.Error())
		// Calling methods by reflection is dear, and few statuses have a detail that could ask for a wait.
		if above&ClassOnly != 0 || hasNoDetails(err) {
			return v
		}
		return v.after(grpcWait(grpcStatusOf(err)))
	}
}

// hasNoDetails looks into grpc-go's error, and says no if that has changed.
func hasNoDetails(err error) bool {
	details := fieldOf(err, "s", "s", "Details")
	return details.Kind() == reflect.Slice && details.Len() == 0
}

// grpcStatusMethod reads grpc-go's convention, by which any error can have a status.
func grpcStatusMethod(t errorType) reader {
	if !reflect.Zero(t.Type).MethodByName("GRPCStatus").IsValid() {
		return nil
	}
	return readGRPCStatus
}

func readGRPCStatus(err error, _ Flags) Verdict {
	s := grpcStatusOf(err)
	name := codeName(s)
	if _, known := grpcClass(name); !known && !strings.HasPrefix(name, "Code(") { // OK, or no status at all
		return Verdict{}
	}
	var desc string
	if s, ok := s.Interface().(messager); ok {
		desc = s.Message()
	}
	return grpcVerdict(rankConvention, name, desc).after(grpcWait(s))
}

type messager interface{ Message() string }

func grpcStatusOf(err error) reflect.Value {
	return call(reflect.ValueOf(err).MethodByName("GRPCStatus"))
}

func readGRPCText(msg string) Verdict {
	rest, isStatus := strings.CutPrefix(msg, grpcStart)
	name, desc, hasDesc := strings.Cut(rest, " desc = ")
	if !isStatus || !hasDesc {
		return Verdict{}
	}
	return grpcVerdict(rankCode, name, desc)
}

// grpcVerdict tells the statuses that grpc-go makes by itself from a service's, which have the same codes.
func grpcVerdict(rank answer, name, desc string) Verdict {
	switch {
	case name == "ResourceExhausted" && grpcTooLarge(desc),
		name == "Internal" && strings.HasPrefix(desc, "grpc: error while marshaling: "):
		return ranked(rank, Permanent)
	case name == "Unavailable" && grpcHandshakeRefused(desc):
		return ranked(rank, Permanent).with(Transport)
	case name == "Canceled" && strings.HasPrefix(desc, "stream terminated by RST_STREAM"):
		return ranked(rank, Dropped).with(Transport)
	case name == "Unauthenticated" && strings.HasPrefix(desc, "transport: per-RPC creds failed"):
		if oauth2Refused(desc) {
			return ranked(rank, Permanent).with(Transport)
		}
		return Verdict{Flags: Transport} // the token endpoint may be down
	}
	if class, known := grpcClass(name); known {
		return limitIfOverloaded(rank, class)
	}
	if v := statusAsCode(rank, name); v.Has(failedStatus) {
		return v
	}
	return ranked(rank, Permanent)
}

// statusAsCode reads an HTTP status that a server sent in place of a code. grpc-go prints it
// as "Code(429)", and connect as "code_429".
func statusAsCode(rank answer, name string) Verdict {
	statusCode, _ := strconv.Atoi(strings.Trim(name, "Ccode_()"))
	return status(rank, statusCode, nil)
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
		"grpc: trying to send message larger than max", // from older servers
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

// grpcWait reads RetryInfo from its bytes. Status.Details would decode it only
// in a program that happens to link the errdetails package.
func grpcWait(grpcStatus reflect.Value) time.Duration {
	defer ignorePanic()
	details := field(call(grpcStatus.MethodByName("Proto")), "Details")
	for i := range lengthOf(details) {
		if detail := details.Index(i); strings.HasSuffix(stringOf(field(detail, "TypeUrl")), "/"+retryInfoName) {
			return retryInfoDelay(valueOf[[]byte](field(detail, "Value")))
		}
	}
	return 0
}
