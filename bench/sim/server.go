package sim

import (
	"errors"
	"time"

	"github.com/retry/retry"
)

// The failures of the simulated servers.
var (
	ErrDown       = retry.Transient(errors.New("server is down"))
	ErrOverloaded = retry.Mark(errors.New("server is overloaded"), retry.ClassOverloaded)
)

// Load counts the attempts that reach a server in each second.
type Load []int

func (l *Load) add(at time.Duration) {
	second := int(at / time.Second)
	for len(*l) <= second {
		*l = append(*l, 0)
	}
	(*l)[second]++
}

// Sum returns the number of attempts between two whole seconds.
func (l Load) Sum(from, to time.Duration) (total int) {
	for _, n := range l[min(int(from/time.Second), len(l)):min(int(to/time.Second), len(l))] {
		total += n
	}
	return total
}

// Rate returns the mean number of attempts a second between two whole seconds.
func (l Load) Rate(from, to time.Duration) float64 {
	return float64(l.Sum(from, to)) / (to - from).Seconds()
}

// gaveUp returns the *retry.Error in err, or nil for a success. Any other error
// means that the policy never ran, and a figure made from that would mislead.
func gaveUp(err error) *retry.Error {
	e, ok := errors.AsType[*retry.Error](err)
	if err != nil && !ok {
		panic(err)
	}
	return e
}
