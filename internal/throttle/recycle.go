package throttle

import "time"

// Outcome is what an attempt says about the server.
type Outcome uint8

// The outcomes, from the worst to the best.
const (
	Failed   Outcome = iota
	TimedOut         // a failure that shows how long attempts take
	Unclear          // a failure that only the caller calls permanent, which may be an answer or part of an outage
	Worked           // a success or a poll
	Final            // a final response such as "not found", which is as good as a success
)

const (
	// memory is the number of retries that the moving means remember, roughly.
	memory = 32

	// mostlyWorks is the success rate above which failures pass for bad luck.
	mostlyWorks = 0.7
)

// settle ends an admitted retry, and reports whether it has put a token back. It decides
// under the lock, so that the next retry counts as running before another ends.
func (b *Bucket) settle(outcome Outcome, ran time.Duration, mayRecycle bool) (recycled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.learn(outcome, ran)
	recycled = mayRecycle && b.recycles(outcome)
	b.finish(recycled)
	return recycled
}

// learn updates the moving means.
func (b *Bucket) learn(outcome Outcome, ran time.Duration) {
	if outcome != Failed { // a refusal is quick, and says nothing of the time that a success needs
		mean := b.Latency()
		ran = min(ran, 4*mean+10*time.Millisecond) // or one long stream would empty the queue
		b.latency.Store(int64(mean + (ran-mean)/memory))
	}
	if b.queue.Len() > 0 && outcome != Unclear { // good times say nothing of a backlog
		worked := 0.0
		if outcome >= Worked {
			worked = 1
		}
		b.successRate += (worked - b.successRate) / memory
	}
}

// recycles reports whether a retry that is ending puts a token back.
func (b *Bucket) recycles(outcome Outcome) bool {
	others, waiting := b.running-1, int64(b.queue.Len())
	// Successes earn a fraction of a token besides. So if each retry recycled its own,
	// ever more would run at once, and a backlog would flood the server.
	room := others < b.burst
	if outcome >= Unclear {
		return room || waiting <= 2*others // a short queue is no backlog
	}
	// A backlog with no traffic beside it earns too little to pay for its own bad luck.
	// The mean moves only while others wait, so without them it must not be trusted.
	return room && waiting > 0 && b.successRate > mostlyWorks && b.reward > 0
}
