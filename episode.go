package retry

import "time"

// episode is the state of one run of failures: from the start of a call, or from a reset.
type episode struct {
	began    time.Duration // since the call began
	attempts int
	polled   int           // the Number of the last attempt that was a poll
	waits    int           // scheduled ones, so not an immediate reconnect
	previous time.Duration // the last of those, before any hint
	tokens   int           // taken from the Throttle
	warned   bool
	mustWait bool // no immediate reconnect: the retry before this episode was one
}
