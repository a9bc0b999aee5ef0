//go:build !plan9

package recognize

import (
	"runtime"
	"syscall"
)

func errnoClass(err error) Class {
	errno, ok := err.(syscall.Errno)
	if !ok {
		return Unknown
	}
	switch errno {
	case syscall.EDQUOT:
		return Permanent
	case syscall.ECONNRESET, syscall.ECONNABORTED, syscall.ENETRESET, syscall.EPIPE:
		return Dropped
	case syscall.ECONNREFUSED, syscall.ENETUNREACH, syscall.EHOSTUNREACH, syscall.ENETDOWN, syscall.ETIMEDOUT:
		return Transient
	}
	if runtime.GOOS == "windows" {
		return windowsClass(errno)
	}
	return Unknown
}

// windowsClass knows the numbers that Windows really returns. The syscall.E
// names compile there too, but stand for invented values that never occur.
func windowsClass(errno syscall.Errno) Class {
	switch errno {
	case 1295, 10069: // ERROR_DISK_QUOTA_EXCEEDED, WSAEDQUOT
		return Permanent
	case 64, 109, // ERROR_NETNAME_DELETED, ERROR_BROKEN_PIPE
		10052, 10053, 10054: // WSAENETRESET, WSAECONNABORTED, WSAECONNRESET
		return Dropped
	case 1225, 10061, // ERROR_CONNECTION_REFUSED, WSAECONNREFUSED
		10050, 10051, 10065, 10060: // WSAENETDOWN, WSAENETUNREACH, WSAEHOSTUNREACH, WSAETIMEDOUT
		return Transient
	}
	return Unknown
}
