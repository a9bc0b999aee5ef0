package main

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// api is a server behind a token bucket, which holds a second's worth of requests.
type api struct {
	rate              float64
	accepted, refused atomic.Int64

	mu     sync.Mutex
	tokens float64
	filled time.Time
}

func newAPI(rate float64) *api { return &api{rate: rate} }

func (a *api) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if !a.allow() {
		a.refused.Add(1)
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	a.accepted.Add(1)
	time.Sleep(50 * time.Millisecond) // the work
}

func (a *api) allow() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	a.tokens, a.filled = min(a.rate, a.tokens+a.rate*now.Sub(a.filled).Seconds()), now
	if a.tokens < 1 {
		return false
	}
	a.tokens--
	return true
}

// reset fills the bucket and clears the counts, so that each run starts alike.
func (a *api) reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tokens, a.filled = a.rate, time.Now()
	a.accepted.Store(0)
	a.refused.Store(0)
}
