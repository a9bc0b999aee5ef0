package recognize

import (
	"net/textproto"
	"strings"
)

// replyType judges an FTP or SMTP reply by its code. The text is the server's
// own, and often quotes a file name.
func replyType(t errorType) reader {
	if !t.is("net/textproto", "Error") {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		reply := err.(*textproto.Error)
		class := replyClass(reply.Code)
		if class == Permanent && isPassingSMTPStatus(firstWord(reply.Msg)) {
			class = Transient
		}
		return code(class)
	}
}

// isPassingSMTPStatus knows an enhanced code such as 4.2.0 (RFC 3463), which FTP does not have.
func isPassingSMTPStatus(word string) bool {
	return strings.HasPrefix(word, "4.") && strings.Count(word, ".") == 2 && strings.Trim(word, "0123456789.") == ""
}

func replyClass(reply int) Class {
	switch {
	case reply == 421, reply == 452: // too many connections, out of space
		return Overloaded
	case reply == 426: // the data connection closed
		return Dropped
	case reply == 430, reply/100 == 5: // in FTP, 430 is a wrong password
		return Permanent
	case reply/100 == 4:
		return Transient
	}
	return Unknown
}
