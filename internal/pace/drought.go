package pace

import "sync/atomic"

// drought is a stretch in which no attempt is served, and that waiting may not end,
// as with an account that is empty.
type drought struct {
	// These need the Queue's lock.
	outlastedPause      bool // so the Queue stays off
	outlastedRetryAfter bool // so no call waits out another long one

	// The attempts that came after a long wait, and those of them that have failed.
	started, failed atomic.Int64
}

// currentDrought needs q.mu.
func (q *Queue) currentDrought() *drought {
	d := q.drought.Load()
	if d == nil {
		d = new(drought)
		q.drought.Store(d)
	}
	return d
}

// longWait is where a call stands that has waited out a long Retry-After.
type longWait struct {
	began *drought // in which it last did
	tried *drought // in which its last attempt started
	place int64    // of that attempt, among those that tried counts
}

func (w *longWait) started(q *Queue) {
	if w.began == nil {
		return
	}
	if w.tried = q.drought.Load(); w.tried != nil {
		w.place = w.tried.started.Add(1)
	}
}

func (w *longWait) ended() {
	if w.tried != nil {
		w.tried.failed.Add(1)
	}
}

// inVain reports whether the wait has brought nobody anything. Refusals come back sooner
// than work does, so one proves nothing while an earlier attempt may have got the new quota.
func (w *longWait) inVain(now *drought) bool {
	return w.began == now && w.tried == now && now.failed.Load() >= w.place
}

// WorthALongWait reports whether the call should wait out a Retry-After that is longer than
// its policy would. It should not once a call has done so in vain, until an attempt is served.
func (c *Client) WorthALongWait() bool {
	q := c.Queue
	q.mu.Lock()
	defer q.mu.Unlock()
	d := q.currentDrought()
	if c.longWait.inVain(d) {
		d.outlastedPause, d.outlastedRetryAfter = true, true
		q.turnOff()
	}
	c.longWait.began = d
	return !d.outlastedRetryAfter
}
