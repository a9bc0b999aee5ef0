package recognize

import "net/textproto"

// replyClass judges an FTP or SMTP reply by its code. The text is the server's
// own, and often quotes a file name.
func replyClass(err error) Class {
	reply, ok := err.(*textproto.Error)
	if !ok {
		return Unknown
	}
	switch code := reply.Code; {
	case code == 421, code == 452: // too many connections, out of space
		return Overloaded
	case code == 426: // the data connection closed
		return Dropped
	case code == 430, code/100 == 5: // 430 is a wrong password
		return Permanent
	case code/100 == 4:
		return Transient
	}
	return Unknown
}
