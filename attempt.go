package retry

import "time"

// Attempt describes one run of the operation. Fields may be added.
type Attempt struct {
	Name     string        // the policy's
	Number   int           // in this episode, from 1
	Err      error         // nil on success
	Class    Class         // of Err
	Duration time.Duration // of this attempt
	Elapsed  time.Duration // since this episode began
}
