package recognize

import "net/textproto"

// replyType judges an FTP or SMTP reply by its code. The text is the server's
// own, and often quotes a file name.
func replyType(t errorType) reader {
	if !t.is("net/textproto", "Error") {
		return nil
	}
	return func(err error, _ Flags) Verdict { return code(replyClass(err.(*textproto.Error).Code)) }
}

func replyClass(reply int) Class {
	switch {
	case reply == 421, reply == 452: // too many connections, out of space
		return Overloaded
	case reply == 426: // the data connection closed
		return Dropped
	case reply == 430, reply/100 == 5: // 430 is a wrong password
		return Permanent
	case reply/100 == 4:
		return Transient
	}
	return Unknown
}
