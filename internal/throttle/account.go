package throttle

import (
	"time"

	"github.com/retry/retry/internal/deadline"
)

// Account is where one call stands with a Bucket. Without a Bucket it holds nothing,
// and GiveBack, Settle and Refund do nothing.
type Account struct {
	Bucket *Bucket

	waiter   *waiter   // while the retry at hand is in the queue
	admitted admission // of the retry at hand
	queued   bool      // that came through Enqueue, and so counts as running
	spent    int       // tokens, in this episode
}

// Take pays for a retry that will not queue, and reports whether it could.
func (a *Account) Take() bool {
	if !a.Bucket.takeUnlessOthersWait() {
		return false
	}
	a.admit(withToken, false)
	return true
}

// Enqueue puts a retry in the queue, and returns a channel that says when to Poll
// again. It returns nil if the retry may go at once. atFront is for one that had to Leave for a while.
func (a *Account) Enqueue(clock deadline.Clock, atFront bool) (wake <-chan struct{}) {
	if a.waiter = a.Bucket.enqueue(clock, atFront); a.waiter == nil {
		a.admit(withToken, true)
		return nil
	}
	return a.waiter.wake
}

// Poll returns 0 if the retry may go, and has left the queue. Otherwise it returns
// the time to sleep, which is deadline.None behind other waiters.
func (a *Account) Poll() time.Duration {
	how, sleep := a.Bucket.poll(a.waiter)
	if how != notAdmitted {
		a.waiter = nil
		a.admit(how, true)
	}
	return sleep
}

// Leave takes the retry out of the queue, if it is there.
func (a *Account) Leave() {
	if a.waiter != nil {
		a.Bucket.leave(a.waiter)
		a.waiter = nil
	}
}

// FromQueue reports whether the queue has admitted the retry at hand.
func (a *Account) FromQueue() bool { return a.queued }

func (a *Account) admit(how admission, queued bool) {
	if a.admitted, a.queued = how, queued; how == withToken {
		a.spent++
	}
}

// GiveBack returns the token, if any, of a retry that is not made after all.
func (a *Account) GiveBack() {
	paid := a.admitted == withToken
	if b := a.Bucket; a.queued {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.finish(paid)
	} else if paid {
		b.deposit(token)
	}
	a.close(paid)
}

// Settle ends a retry that was made, and ran for so long.
func (a *Account) Settle(outcome Outcome, ran time.Duration) {
	recycled := false
	if a.queued {
		refunded := a.admitted == withToken && a.spent == 0     // by a new episode
		unproven := a.admitted == asProbe && outcome == Unclear // no ground for making a token
		recycled = a.Bucket.settle(outcome, ran, !refunded && !unproven)
	}
	a.close(recycled)
}

func (a *Account) close(tokenIsBack bool) {
	if tokenIsBack && a.admitted == withToken {
		a.spent--
	}
	a.admitted, a.queued = notAdmitted, false
}

// Refund gives back all the tokens that the episode has spent.
func (a *Account) Refund() {
	if a.spent > 0 {
		a.Bucket.deposit(min(int64(a.spent), a.Bucket.full/token) * token)
		a.spent = 0
	}
}
