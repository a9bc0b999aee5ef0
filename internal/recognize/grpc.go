package recognize

import "strings"

func grpcText(msg string) Class {
	rest, isStatus := strings.CutPrefix(msg, "rpc error: code = ")
	code, desc, hasDesc := strings.Cut(rest, " desc = ")
	if !isStatus || !hasDesc {
		return Unknown
	}
	switch code {
	case "Unknown", "Internal":
		return Unknown
	case "ResourceExhausted":
		return Overloaded
	case "Aborted", "DeadlineExceeded":
		return Transient
	case "Unavailable":
		return max(Transient, grpcConnection(desc))
	}
	return Permanent
}

// grpcConnection tells a refused certificate from a refused connection. gRPC
// gives both the same code and flattens the cause into text, so this peels off
// its fixed layers and looks at what the cause starts with.
func grpcConnection(desc string) Class {
	desc = strings.TrimPrefix(desc, "last connection error: ")
	cause, ok := strings.CutPrefix(desc, `connection error: desc = "`)
	if !ok {
		return Unknown
	}
	cause = strings.TrimPrefix(cause, "transport: authentication handshake failed: ")
	cause = strings.TrimPrefix(cause, "error reading server preface: ")
	return max(tlsText(cause), permanentIf(cause,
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
		"remote error: tls: protocol version not supported"))
}
