// Package throttle is the machinery of retry.Throttle: a [Bucket] of tokens that many
// calls share, with a queue of the retries that wait for one, and an [Account] for each
// call. It never sleeps. The life of a token:
//
//  1. A success or a final response earns a fraction of it: [Bucket.Reward].
//  2. A retry takes it before its backoff, or queues for it afterwards: [Account.Take], [Account.Enqueue].
//  3. A retry that is not made after all gives it back: [Account.GiveBack].
//  4. A retry that is made has spent it, unless it may recycle it: [Account.Settle].
//  5. A call that opens a new episode gets back what it has spent: [Account.Refund].
//
// A client cannot tell a flaky server from a full one, so a rule that saves calls on
// the first tends to lose them on the second. TestGrid in bench/cmd/plots guards both.
package throttle

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// token is a whole token in nano-tokens. Summed as floats, ten tenths fall short of one.
const token int64 = 1e9

// Bucket is the state that calls share. It has no goroutine or timer: whoever adds a
// token hands it to the head of the queue, and the head times the probe.
type Bucket struct {
	burst        int64
	full, reward int64 // in nano-tokens, like level
	level        atomic.Int64

	// A waiter adds to waiting and then looks for a token. A success adds a token and
	// then looks at waiting. So one of them sees the other, and no wake-up is lost.
	waiting atomic.Int64

	mu      sync.Mutex
	queue   list.List // of *waiter
	running int64     // retries that the queue has admitted, and that have not ended

	// The time without a token is summed over the heads, as each may have its own clock.
	starved   time.Duration // under the heads before this one
	headSince time.Time     // on the head's clock

	// Moving means over the admitted retries, written under mu.
	latency     atomic.Int64 // a Duration
	successRate float64
}

// Init fills b with burst tokens, and has each success earn ratio of one.
func (b *Bucket) Init(burst int, ratio float64) {
	b.burst = int64(burst)
	b.full = min(b.burst, math.MaxInt64/token/2) * token
	// Round up, so that three thirds make a token too, but not for float noise.
	b.reward = int64(math.Ceil(min(ratio*float64(token)-1e-3, float64(b.full))))
	b.level.Store(b.full)
}

// Ready reports whether Init has been called.
func (b *Bucket) Ready() bool { return b.full != 0 }

// Tokens returns how many tokens b holds.
func (b *Bucket) Tokens() float64 { return float64(b.level.Load()) / float64(token) }

// Waiting returns the length of the queue.
func (b *Bucket) Waiting() int { return int(b.waiting.Load()) }

// Latency returns how long an admitted retry usually takes.
func (b *Bucket) Latency() time.Duration { return time.Duration(b.latency.Load()) }

// Reward earns what a success does.
func (b *Bucket) Reward() { b.deposit(b.reward) }

// deposit adds nano-tokens, and hands any whole ones to the queue.
func (b *Bucket) deposit(amount int64) {
	if b.add(amount) && b.waiting.Load() > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.serve()
	}
}

// takeUnlessOthersWait keeps the order of the queue.
func (b *Bucket) takeUnlessOthersWait() bool { return b.waiting.Load() == 0 && b.take() }

// take removes a token, if there is a whole one.
func (b *Bucket) take() bool {
	for {
		have := b.level.Load()
		if have < token {
			return false
		}
		if b.level.CompareAndSwap(have, have-token) {
			return true
		}
	}
}

// add reports whether there was room for any of the amount. It only reads when the
// bucket is full, as it is in good times, so that cores do not fight over the cache line.
func (b *Bucket) add(amount int64) bool {
	for {
		have := b.level.Load()
		if have == b.full {
			return false
		}
		if b.level.CompareAndSwap(have, have+min(amount, b.full-have)) {
			return true
		}
	}
}
