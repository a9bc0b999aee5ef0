package recognize

import "reflect"

var tlsTexts = []text{
	{starts: "tls: server selected unsupported protocol version", class: Permanent, flags: Transport},
	{starts: "tls: no supported versions satisfy", class: Permanent, flags: Transport},
	{starts: "tls: either ServerName or InsecureSkipVerify", class: Permanent, flags: Transport},
}

var refusedHandshake = cause(Permanent).with(neverSent | Transport)

func tlsType(t errorType) reader {
	switch t.pkg {
	case "crypto/tls":
		switch {
		case t.name == "CertificateVerificationError":
			return always(refusedHandshake)
		case t.name == "RecordHeaderError":
			return readRecordHeader
		case t.Kind() == reflect.Uint8:
			return readAlert
		}
	case "crypto/x509":
		switch t.name {
		case "UnknownAuthorityError", "HostnameError", "CertificateInvalidError", "SystemRootsError",
			"ConstraintViolationError", "InsecureAlgorithmError", "UnhandledCriticalExtension":
			return always(refusedHandshake)
		}
	}
	return nil
}

// readRecordHeader tells a peer that does not speak TLS from a connection that was damaged later.
func readRecordHeader(err error, _ Flags) Verdict {
	if startsWithAny(stringOf(fieldOf(err, "Msg")), "received record with version", "oversized record") {
		return cause(Dropped).with(Transport)
	}
	return refusedHandshake
}

func readAlert(err error, _ Flags) Verdict {
	if isRefusingAlert(err) {
		return refusedHandshake
	}
	return Verdict{}
}

func isRefusingAlert(err error) bool {
	// An alert from the peer has an unexported type, which tls.AlertError does
	// not match. Both are the alert's number in a byte.
	alert := reflect.ValueOf(err)
	if alert.Kind() != reflect.Uint8 || alert.Type().PkgPath() != "crypto/tls" {
		return false
	}
	switch alert.Uint() {
	case 40, // handshake_failure: no shared cipher, or TLS 1.2 without a client certificate
		42, 43, 44, 45, 46, // bad, unsupported, revoked, expired or unknown certificate
		48, 49, // unknown_ca, access_denied
		70, 71, // protocol_version, insufficient_security
		116: // certificate_required
		return true
	}
	return false
}
