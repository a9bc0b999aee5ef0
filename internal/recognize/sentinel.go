package recognize

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"io/fs"
	"os/exec"
)

// sentinel is one of the standard library's error values.
type sentinel struct {
	err   error
	text  string // its message, which is quicker to compare than an interface
	class Class
}

func known(err error, class Class) sentinel { return sentinel{err, err.Error(), class} }

// sentinels has the highest rank first.
var sentinels = [...]sentinel{
	known(context.Canceled, Permanent),
	known(fs.ErrNotExist, Permanent),
	known(fs.ErrPermission, Permanent),
	known(exec.ErrNotFound, Permanent),
	known(exec.ErrDot, Permanent),
	known(sql.ErrNoRows, Permanent),
	known(io.EOF, Dropped),
	known(io.ErrUnexpectedEOF, Dropped),
	known(driver.ErrBadConn, Dropped),
	known(context.DeadlineExceeded, Transient), // the value itself is no plain error, but a timeout
}

// sentinelClass judges a plain error, whose message is msg, by being a sentinel.
func sentinelClass(err error, msg string, inDial bool) Class {
	for i := range sentinels {
		if s := &sentinels[i]; msg == s.text && err == s.err {
			return s.classIn(inDial)
		}
	}
	return Unknown
}

// matcherClass judges an error by the sentinel that its Is method claims.
func matcherClass(err error, inDial bool) Class {
	if matcher, ok := err.(interface{ Is(error) bool }); ok {
		for i := range sentinels {
			if s := &sentinels[i]; matcher.Is(s.err) {
				return s.classIn(inDial)
			}
		}
	}
	return Unknown
}

func (s *sentinel) classIn(dial bool) Class {
	// A Unix socket appears, and gets its mode, when its service starts.
	if dial && (s.err == fs.ErrNotExist || s.err == fs.ErrPermission) {
		return Transient
	}
	return s.class
}
