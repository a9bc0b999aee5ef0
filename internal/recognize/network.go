package recognize

import (
	"net"
	"net/url"
)

func networkClass(err error) Class {
	switch e := err.(type) {
	case *net.AddrError, *net.ParseError, net.InvalidAddrError, net.UnknownNetworkError,
		url.EscapeError, url.InvalidHostError:
		return Permanent
	case *url.Error:
		if e.Op == "parse" {
			return Permanent
		}
	case *net.DNSError:
		if e.Err == "unknown port" {
			return Permanent
		}
		return Transient // also "no such host": a name may appear when its service starts
	}
	if IsDial(err) || IsTimeout(err) {
		return Transient
	}
	return Unknown
}

// networkText knows the dial to an empty address, as from an unset variable.
func networkText(msg string) Class {
	if msg == "missing address" {
		return Permanent
	}
	return Unknown
}

// IsDial reports whether err itself says that no connection was made.
func IsDial(err error) bool {
	switch e := err.(type) {
	case *net.OpError:
		return e.Op == "dial" || e.Op == "proxyconnect"
	case *net.DNSError:
		return true
	}
	return false
}

// IsTimeout reports whether err itself says that time ran out.
func IsTimeout(err error) bool {
	switch e := err.(type) {
	case *net.OpError, *url.Error:
		return false // these only ask what they wrap, which gets its own turn
	case interface{ Timeout() bool }:
		return e.Timeout()
	}
	return false
}
