package pace

import "time"

// longestRunGap holds unless the server has asked for a longer wait.
const longestRunGap = 10 * time.Second

// run is a stretch in which every attempt is refused. Its gap grows with its age,
// so a long one costs few attempts, and its end is still noticed soon.
//
// A hint only lets the gap grow further. It may be about one key or one tenant,
// so obeying it here would freeze everybody else.
type run struct {
	open   bool
	first  time.Time // when its first attempt started
	gap    time.Duration
	probed time.Time // the first slot since the last refusal; zero if there is none
}

func (r *run) refused(started time.Time, hint time.Duration) {
	if !r.open {
		r.open, r.first = true, started
	}
	r.gap, r.probed = min(started.Sub(r.first)/4, max(longestRunGap, hint)), time.Time{}
}

func (r *run) accepted(started time.Time) {
	if started.After(r.first) {
		*r = run{}
	}
}

func (r *run) probe(now time.Time) {
	if r.open && r.probed.IsZero() {
		r.probed = now
	}
}

// expire takes silence for acceptance: refusals are quick, and work may be slow.
func (r *run) expire(now time.Time, gap time.Duration) {
	if !r.probed.IsZero() && now.Sub(r.probed)/2 >= gap {
		*r = run{}
	}
}
