package deadline

import (
	"context"
	"sync"
	"time"
)

// Context ends with its parent, or with DeadlineExceeded at a time on its clock.
// It sets no timer: whoever makes it calls End when that time comes.
type Context struct {
	// A context of the standard library's own, so that those derived from it end in
	// the same step, and not on goroutines. The parent's Deadline shows through.
	context.Context
	release context.CancelFunc
	source  *source
	ending  sync.Once

	clock Clock
	at    time.Time

	mu    sync.Mutex
	hooks map[*func()]struct{} // nil once it has ended
}

// New returns a Context that ends after d, or at its parent's limit on the same
// clock if that is sooner.
func New(parent context.Context, clock Clock, d time.Duration) *Context {
	c := &Context{
		source: &source{Context: parent, done: make(chan struct{})},
		clock:  clock,
		at:     clock.Now().Add(d),
		hooks:  map[*func()]struct{}{},
	}
	c.Context, c.release = context.WithCancel(c.source)
	if outer := nearest(parent, clock); outer != nil && outer.at.Before(c.at) {
		c.at = outer.at
	}
	unhook := OnDone(parent, func() { c.End(parent.Err()) })
	c.onEnd(func() { unhook() })
	return c
}

// At returns the time of the limit.
func (c *Context) At() time.Time { return c.at }

// Left returns the time until the limit.
func (c *Context) Left() time.Duration { return c.at.Sub(c.clock.Now()) }

// End ends the context with err, unless it has ended already.
func (c *Context) End(err error) {
	c.ending.Do(func() {
		c.source.end(err)
		c.release()
	})
	c.mu.Lock()
	hooks := c.hooks
	c.hooks = nil
	c.mu.Unlock()
	for hook := range hooks {
		(*hook)()
	}
}

// catchUp notices an end whose news is still on its way on another goroutine.
func (c *Context) catchUp() {
	if err := Err(c.source.Context); err != nil {
		c.End(err)
	} else if c.Left() <= 0 {
		c.End(context.DeadlineExceeded)
	}
}

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} {
	c.catchUp()
	return c.Context.Done()
}

// Err implements context.Context.
func (c *Context) Err() error {
	c.catchUp()
	return c.Context.Err()
}

// Value implements context.Context.
func (c *Context) Value(k any) any {
	if k, ok := k.(key); ok && sameClock(k.clock, c.clock) {
		return c
	}
	return c.Context.Value(k)
}

// onEnd has End call f.
func (c *Context) onEnd(f func()) (stop func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hooks == nil {
		go f() // the caller may hold a lock that f takes
	} else {
		c.hooks[&f] = struct{}{}
	}
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, waiting := c.hooks[&f]
		delete(c.hooks, &f)
		return waiting
	}
}

// source ends its one child with an error of our choice. A CancelFunc can only
// give Canceled, which is a permanent error.
type source struct {
	context.Context // the parent

	done     chan struct{}
	err      error
	endChild func()
}

func (s *source) end(err error) {
	s.err = err
	close(s.done)
	s.endChild()
}

func (s *source) Done() <-chan struct{} { return s.done }

func (s *source) Err() error {
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// AfterFunc is how context.WithCancel asks to hear of the end.
func (s *source) AfterFunc(f func()) (stop func() bool) {
	s.endChild = f
	return func() bool { return false }
}
