package retrybatch

import "github.com/retry/retry"

// entry is an unfinished item.
type entry struct {
	index    int // in the caller's slice
	attempts int
	last     *itemFailure // nil until it has cost a connection
	unknown  error        // its last failure whose outcome was unknown
}

// itemFailure is the failure with which an item passed to the outer loop.
type itemFailure struct {
	err   error
	class retry.Class

	deferred bool         // a loop inside Do was throttled or shut down
	healthy  bool         // Do ran for Policy.ResetAfter, and was not cut
	endsJob  retry.Reason // why the outer loop must not go on, if it must not
}

// because returns a itemFailure that is no failure of the first item's.
func because(err error) *itemFailure { return &itemFailure{err: err, class: retry.ClassTransient} }

// queue holds the unfinished items, the next one first.
type queue struct {
	entries []entry
	cost    int // connections in a row that the first has cost
}

// maxCost is how many connections in a row an item may cost before the others
// get their turn. One could be chance.
const maxCost = 2

func newQueue(n int) queue {
	entries := make([]entry, n)
	for i := range entries {
		entries[i].index = i
	}
	return queue{entries: entries}
}

func (q *queue) empty() bool  { return len(q.entries) == 0 }
func (q *queue) head() *entry { return &q.entries[0] }

func (q *queue) pop() entry {
	e := q.entries[0]
	q.entries, q.cost = q.entries[1:], 0
	return e
}

// recordFailure notes that the first item has cost a connection.
func (q *queue) recordFailure(s itemFailure) {
	q.head().last = &s
	if q.cost++; q.cost == maxCost {
		e := q.pop()
		q.entries = append(q.entries, e)
	}
}
