package recognize

import (
	"net"
	"net/url"
)

var networkTexts = []text{
	{is: "missing address", read: readMissingAddress},                                   // as from an unset variable
	{is: "username/password authentication failed", class: Permanent, flags: Transport}, // at a SOCKS proxy
}

// readMissingAddress counts only in a dial, as anybody's error might have these words.
func readMissingAddress(_ error, _ string, above Flags) Verdict {
	if above&Dial == 0 {
		return Verdict{}
	}
	return cause(Permanent)
}

func networkType(t errorType) reader {
	switch {
	case t.is("net", "DNSError"):
		return readDNSError
	case t.is("net", "AddrError"), t.is("net", "ParseError"), t.is("net", "InvalidAddrError"), t.is("net", "UnknownNetworkError"),
		t.is("net/url", "EscapeError"), t.is("net/url", "InvalidHostError"),
		t.pkg == "net/netip": // its only errors are about malformed addresses
		return always(cause(Permanent).with(Transport))
	}
	return nil
}

func opVerdict(err *net.OpError) Verdict {
	switch err.Op {
	case "dial", "proxyconnect":
		return cause(Transient).with(Dial)
	case "read", "write":
		return Verdict{Flags: socketIO | Transport}
	}
	return Verdict{Flags: Transport}
}

func readDNSError(err error, _ Flags) Verdict {
	if err.(*net.DNSError).Err == "unknown port" {
		return cause(Permanent).with(Dial)
	}
	return cause(Transient).with(Dial) // also "no such host": a name may appear when its service starts
}

func urlVerdict(err *url.Error) Verdict {
	if err.Op == "parse" {
		return cause(Permanent).with(Transport)
	}
	return Verdict{Flags: httpRequest | Transport}
}

type timeouter interface{ Timeout() bool }

func timeoutMethod(t errorType) reader {
	if !implements[timeouter](t) || t.is("syscall", "Errno") { // whose own reader asks
		return nil
	}
	return func(err error, _ Flags) Verdict {
		if err.(timeouter).Timeout() {
			return cause(Transient).with(Timeout)
		}
		return Verdict{}
	}
}
