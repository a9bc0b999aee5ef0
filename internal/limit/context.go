package limit

import (
	"context"
	"sync"
	"time"
)

// Context ends with its parent, or with DeadlineExceeded at a time on its clock.
// It sets no timer: whoever makes it calls End when that time comes.
//
// It is not built on context.WithCancelCause, because contexts derived from that
// would report Canceled, which is a permanent error, when the limit passes.
type Context struct {
	context.Context // the parent, whose Deadline shows through

	clock Clock
	at    time.Time
	done  chan struct{}

	mu    sync.Mutex
	err   error
	hooks map[*func()]struct{}
}

// New returns a Context that ends after d, or at its parent's limit on the same
// clock if that is sooner.
func New(parent context.Context, clock Clock, d time.Duration) *Context {
	c := &Context{
		Context: parent,
		clock:   clock,
		at:      clock.Now().Add(d),
		done:    make(chan struct{}),
		hooks:   map[*func()]struct{}{},
	}
	if outer := nearest(parent, clock); outer != nil && outer.at.Before(c.at) {
		c.at = outer.at
	}
	unhook := OnDone(parent, func() { c.End(parent.Err()) })
	c.AfterFunc(func() { unhook() })
	return c
}

// At returns the time of the limit.
func (c *Context) At() time.Time { return c.at }

// Left returns the time until the limit.
func (c *Context) Left() time.Duration { return c.at.Sub(c.clock.Now()) }

// End ends the context with err, unless it has ended already.
func (c *Context) End(err error) {
	c.mu.Lock()
	hooks := c.hooks
	if c.err == nil {
		c.err, c.hooks = err, nil
		close(c.done)
	}
	c.mu.Unlock()
	for hook := range hooks {
		(*hook)()
	}
}

// catchUp notices an end whose news is still on its way on another goroutine.
func (c *Context) catchUp() {
	if err := Err(c.Context); err != nil {
		c.End(err)
	} else if c.Left() <= 0 {
		c.End(context.DeadlineExceeded)
	}
}

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} {
	c.catchUp()
	return c.done
}

// Err implements context.Context.
func (c *Context) Err() error {
	c.catchUp()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Value implements context.Context.
func (c *Context) Value(k any) any {
	if k, ok := k.(key); ok && sameClock(k.clock, c.clock) {
		return c
	}
	return c.Context.Value(k)
}

// AfterFunc has End call f. Package context looks for this method, and so ends
// derived contexts in the same step and without a goroutine for each.
func (c *Context) AfterFunc(f func()) (stop func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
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
