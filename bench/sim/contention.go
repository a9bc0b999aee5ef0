package sim

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/retry/retry"
)

// Contention is the cost of getting every client's write into one row.
type Contention struct {
	Writes   float64       // won and lost
	Finished time.Duration // when the last client heard that it had won
}

// Contender is a way to wait in the contention model.
type Contender struct {
	Name      string
	Policy    retry.Policy
	Published Contention // what Marc Brooker's simulator gives; zero if it has no such row
}

// Contenders returns the rows of the published table, and then the default jitter.
func Contenders() []Contender {
	const ms = time.Millisecond
	policy := func(b retry.Backoff, j retry.Jitter) retry.Policy {
		// Not Unlimited, which Validate refuses together with Fixed(0).
		return retry.Policy{MaxAttempts: math.MaxInt, Backoff: b, MaxDelay: 2000 * ms, Jitter: j}
	}
	doubling := retry.Exponential{Base: 10 * ms}
	return []Contender{
		{"no wait", policy(retry.Fixed(0), retry.NoJitter()), Contention{2424, 2029 * ms}},
		{"NoJitter", policy(doubling, retry.NoJitter()), Contention{1858, 63506 * ms}},
		{"EqualJitter", policy(doubling, retry.EqualJitter()), Contention{812, 6641 * ms}},
		{"FullJitter", policy(doubling, retry.FullJitter()), Contention{796, 4917 * ms}},
		{"DecorrelatedJitter", policy(retry.Fixed(5*ms), retry.DecorrelatedJitter()), Contention{1004, 4577 * ms}},
		{"default", policy(doubling, nil), Contention{}},
	}
}

var errConflict = retry.Transient(errors.New("the row has changed"))

// Contend returns the mean of runs of the model in Marc Brooker's "Exponential
// Backoff and Jitter" (AWS). A hundred clients start together. Each reads a row's
// version and then writes, until its write finds the version unchanged.
func Contend(seed uint64, p retry.Policy, runs int) Contention {
	const clients = 100
	w := NewWorld(seed)
	p = w.Adopt(p)
	travel := func() {
		w.Sleep(time.Duration(math.Abs(10+2*w.rand.NormFloat64()) * float64(time.Millisecond)))
	}

	var version, writes int
	update := func(context.Context) error {
		travel()
		read := version
		travel()
		travel()
		writes++
		won := read == version
		if won {
			version++
		}
		travel()
		if !won {
			return errConflict
		}
		return nil
	}
	for range runs {
		for range clients {
			w.Go(0, func() {
				if err := p.Do(context.Background(), update); err != nil {
					panic(err) // the model has no client that gives up
				}
			})
		}
		w.Run()
	}
	return Contention{Writes: float64(writes) / float64(runs), Finished: w.Elapsed() / time.Duration(runs)}
}
