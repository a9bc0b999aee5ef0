package recognize

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"io/fs"
	"os/exec"
)

// sentinels are the standard library's error values, highest rank first.
var sentinels = [...]struct {
	err   error
	class Class
}{
	{context.Canceled, Permanent},
	{fs.ErrNotExist, Permanent},
	{fs.ErrPermission, Permanent},
	{exec.ErrNotFound, Permanent},
	{exec.ErrDot, Permanent},
	{sql.ErrNoRows, Permanent},
	{io.EOF, Dropped},
	{io.ErrUnexpectedEOF, Dropped},
	{driver.ErrBadConn, Dropped},
	{context.DeadlineExceeded, Transient},
}

func sentinelClass(err error, inDial bool) Class {
	matcher, hasIs := err.(interface{ Is(error) bool })
	for i := range sentinels {
		s := &sentinels[i]
		if err != s.err && (!hasIs || !matcher.Is(s.err)) {
			continue
		}
		// A Unix socket appears, and gets its mode, when its service starts.
		if inDial && (s.err == fs.ErrNotExist || s.err == fs.ErrPermission) {
			return Transient
		}
		return s.class
	}
	return Unknown
}
