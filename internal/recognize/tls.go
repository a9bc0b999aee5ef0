package recognize

import (
	"crypto/tls"
	"crypto/x509"
	"reflect"
)

func tlsClass(err error) Class {
	switch err.(type) {
	case *tls.CertificateVerificationError, tls.RecordHeaderError,
		x509.UnknownAuthorityError, x509.HostnameError, x509.CertificateInvalidError,
		x509.SystemRootsError, x509.ConstraintViolationError, x509.InsecureAlgorithmError,
		x509.UnhandledCriticalExtension:
		return Permanent
	}
	return alertClass(err)
}

func alertClass(err error) Class {
	// An alert from the peer has an unexported type, which tls.AlertError does
	// not match. Both are the alert's number in a byte.
	alert := reflect.ValueOf(err)
	if alert.Kind() != reflect.Uint8 || packageOf(err) != "crypto/tls" {
		return Unknown
	}
	switch alert.Uint() {
	case 40, // handshake_failure: no shared cipher, or TLS 1.2 without a client certificate
		42, 43, 44, 45, 46, // bad, unsupported, revoked, expired or unknown certificate
		48, 49, // unknown_ca, access_denied
		70, 71, // protocol_version, insufficient_security
		116: // certificate_required
		return Permanent
	}
	return Unknown
}

func tlsText(msg string) Class {
	return permanentIf(msg,
		"tls: server selected unsupported protocol version",
		"tls: no supported versions satisfy",
		"tls: either ServerName or InsecureSkipVerify")
}
