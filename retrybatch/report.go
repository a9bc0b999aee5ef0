package retrybatch

import (
	"fmt"
	"slices"
)

// Report says what became of each item. Every item is in exactly one list.
type Report[T any] struct {
	// Done holds the items that went, in the order in which they did. Pending
	// holds, in their first order, those still to be sent because the job stopped
	// through no known fault of theirs. Some may have been tried, or even have
	// arrived. They are never passed to Park: give them to the next run.
	Done, Pending []T

	// Failed holds the items that were given up on.
	Failed []Failure[T]
}

// Failure is an item that was given up on.
type Failure[T any] struct {
	Item     T
	Attempts int // over all connections

	// Err is a *retry.Error with the reason and the item's last failure. ParkErr
	// is what Park returned: if it is not nil, this is the item's only record.
	Err, ParkErr error
}

// err sums up the report, and why the job stopped early if it did.
func (r Report[T]) err(stopped error) error {
	if len(r.Failed) == 0 && stopped == nil {
		return nil
	}
	e := &jobError{text: fmt.Sprintf("%d done, %d failed, %d pending", len(r.Done), len(r.Failed), len(r.Pending))}
	if stopped != nil {
		e.causes = append(e.causes, stopped)
	}
	for _, f := range r.Failed {
		e.causes = append(e.causes, f.Err)
	}
	e.text += fmt.Sprintf(": %v", e.causes[0])
	if i := slices.IndexFunc(r.Failed, func(f Failure[T]) bool { return f.ParkErr != nil }); i >= 0 {
		e.text += fmt.Sprintf("; Park failed: %v", r.Failed[i].ParkErr)
	}
	return e
}

// jobError is errors.Join with a text that stays one line for any number of items.
type jobError struct {
	text   string
	causes []error
}

func (e *jobError) Error() string   { return e.text }
func (e *jobError) Unwrap() []error { return e.causes }
