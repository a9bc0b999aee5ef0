package recognize

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"io/fs"
	"os/exec"

	"github.com/retry/retry/internal/errtree"
)

// sentinelClasses has the standard library's error values, the gravest first.
var sentinelClasses = [...]struct {
	err   error
	class Class
}{
	{fs.ErrNotExist, Permanent},
	{fs.ErrPermission, Permanent},
	{exec.ErrNotFound, Permanent},
	{exec.ErrDot, Permanent},
	{sql.ErrNoRows, Permanent},
	{context.Canceled, Canceled},
	{io.EOF, Dropped},
	{io.ErrUnexpectedEOF, Dropped},
	{driver.ErrBadConn, Dropped},
	{sql.ErrConnDone, Dropped},
	{context.DeadlineExceeded, Transient}, // the value itself is no plain error, but a timeout
}

// sentinels finds those values by their messages. Another error with the same message is not one of them.
var sentinels = func() (texts []text) {
	for _, s := range sentinelClasses {
		texts = append(texts, text{is: s.err.Error(), read: func(err error, _ string, above Flags) Verdict {
			if err != s.err {
				return Verdict{}
			}
			return sentinelVerdict(s.err, s.class, above)
		}})
	}
	return texts
}()

// isMethod judges an error by the sentinel that its Is method claims.
func isMethod(t errorType) reader {
	if !implements[interface{ Is(error) bool }](t) || t.is("syscall", "Errno") { // which has a quicker reader
		return nil
	}
	return func(err error, above Flags) Verdict {
		for _, s := range &sentinelClasses {
			if errtree.Claims(err, s.err) {
				return sentinelVerdict(s.err, s.class, above).with(HasIs)
			}
		}
		return Verdict{Flags: HasIs}
	}
}

func sentinelVerdict(sentinel error, class Class, above Flags) Verdict {
	if sentinel == fs.ErrNotExist || sentinel == fs.ErrPermission {
		return badPath(above)
	}
	return cause(class)
}

// badPath judges a path that is missing or forbidden. A Unix socket appears, and
// gets its mode, when its service starts, and Linux forbids a write to a socket
// while its table of connections is full.
func badPath(above Flags) Verdict {
	if above&(Dial|socketIO) != 0 {
		return cause(Transient)
	}
	return cause(Permanent)
}
