//go:build !plan9

package recognize

import (
	"io/fs"
	"runtime"
	"syscall"
)

func errnoType(t errorType) reader {
	if t.is("syscall", "Errno") {
		return readErrno
	}
	return nil
}

func readErrno(err error, above Flags) Verdict {
	errno := err.(syscall.Errno)
	switch class := errnoClass(errno); {
	case errno.Timeout():
		return cause(Transient).with(Timeout)
	case class != Unknown:
		return cause(class)
	case errno.Is(fs.ErrNotExist), errno.Is(fs.ErrPermission), errno == syscall.EISDIR, errno == syscall.ENOTDIR:
		return badPath(above)
	case errno.Temporary():
		return Verdict{Flags: retryable}
	}
	return Verdict{}
}

func errnoClass(errno syscall.Errno) Class {
	switch errno {
	case syscall.EDQUOT, syscall.ENOEXEC, syscall.E2BIG, syscall.ENAMETOOLONG:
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
	case 1295, 10069, // ERROR_DISK_QUOTA_EXCEEDED, WSAEDQUOT
		193, 216, 206: // ERROR_BAD_EXE_FORMAT, ERROR_EXE_MACHINE_TYPE_MISMATCH, ERROR_FILENAME_EXCED_RANGE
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
