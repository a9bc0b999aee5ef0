// Package txscope lets a retry loop know that it runs inside a database transaction.
//
// After a conflict such as a deadlock, MySQL has rolled the transaction back, and the
// next statement commits by itself. So a loop that repeats one statement would commit
// half of the work. It must stop, and leave the retry to the transaction's own loop.
package txscope

import (
	"context"
	"sync/atomic"

	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
)

type key struct{}

type scope struct {
	context.Context
	over atomic.Bool
}

// Value passes over a scope that has ended, as its context may be kept for later work.
func (s *scope) Value(k any) any {
	if k == (key{}) && !s.over.Load() {
		return s
	}
	return s.Context.Value(k)
}

// Run calls fn with a context that is [Inside] until fn returns.
func Run[T any](ctx context.Context, tx T, fn func(context.Context, T) error) error {
	s := &scope{Context: ctx}
	defer s.over.Store(true)
	return fn(s, tx)
}

// Inside reports whether ctx comes from a Run that has not returned.
func Inside(ctx context.Context) bool { return ctx.Value(key{}) != nil }

// Translate is inspect.Translate, but inside a transaction it cannot hide a conflict.
func Translate(ctx context.Context, with func(error) error, err error) error {
	translated := inspect.Translate(with, err)
	if with != nil && Inside(ctx) && inspect.Of(err).Has(recognize.Conflict) {
		return inspect.Mark{Conflict: true}.On(translated)
	}
	return translated
}
