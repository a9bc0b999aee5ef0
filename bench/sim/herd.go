package sim

import (
	"context"
	"slices"
	"time"

	"github.com/retry/retry"
)

// Herd is a policy for jobs that fail together.
type Herd struct {
	Name   string
	Policy retry.Policy
}

// Herds returns retry.Unattended with each jitter in turn.
func Herds() []Herd {
	with := func(j retry.Jitter) retry.Policy {
		p := retry.Unattended()
		p.Jitter = j
		return p
	}
	// This jitter does the growing itself, so it gets the first wait alone.
	decorrelated := with(retry.DecorrelatedJitter())
	decorrelated.Backoff = retry.Fixed(decorrelated.Backoff.Delay(1, retry.Attempt{}))
	return []Herd{
		{"NoJitter", with(retry.NoJitter())},
		{"EqualJitter", with(retry.EqualJitter())},
		{"FullJitter", with(retry.FullJitter())},
		{"DecorrelatedJitter", decorrelated},
		{"default", with(nil)},
	}
}

// Stampede is what a herd does to a server that stays down.
type Stampede struct {
	Retries      Load // first attempts are left out: no jitter can move them
	ShortestWait time.Duration
	Lasted       time.Duration // the median time for which a job kept trying
}

// Peak returns the number of retries in the busiest second.
func (s Stampede) Peak() int { return slices.Max(s.Retries) }

// Run starts the jobs at random moments of one second. Every attempt fails at once.
func (h Herd) Run(seed uint64, jobs int) Stampede {
	var s Stampede
	var waits, lasted []time.Duration
	w := NewWorld(seed)
	p := w.Adopt(h.Policy)
	p.OnRetry = func(_ context.Context, _ retry.Attempt, wait time.Duration) { waits = append(waits, wait) }
	for range jobs {
		w.Go(time.Duration(w.rand.Int64N(int64(time.Second))), func() {
			attempts := 0
			err := p.Do(context.Background(), func(context.Context) error {
				if attempts++; attempts > 1 {
					s.Retries.add(w.Elapsed())
				}
				return ErrDown
			})
			lasted = append(lasted, gaveUp(err).Elapsed)
		})
	}
	w.Run()
	slices.Sort(lasted)
	s.ShortestWait, s.Lasted = slices.Min(waits), lasted[jobs/2]
	return s
}
