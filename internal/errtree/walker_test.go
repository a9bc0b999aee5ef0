package errtree_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/internal/errtree"
)

type (
	wrapError  struct{ next error }
	joinError  struct{ branches []error }
	multiError struct{ joinError } // as go-multierror, but for its Unwrap
	endless    int                 // makes a new part on each Unwrap
	promoted   struct{ *wrapError }
	sliceError []int
	isPanics   struct{ wrapError }
)

func (*wrapError) Error() string             { return "wrap" }
func (e *wrapError) Unwrap() error           { return e.next }
func (*joinError) Error() string             { return "join" }
func (e *joinError) Unwrap() []error         { return e.branches }
func (*multiError) Unwrap() error            { return nil }
func (e *multiError) WrappedErrors() []error { return e.branches }
func (endless) Error() string                { return "endless" }
func (e endless) Unwrap() error              { return e ^ 1 }
func (sliceError) Error() string             { return "slice" }
func (*isPanics) Is(error) bool              { panic("Is") }

func TestChainStopsAtAJoinAndReturnsItsBranches(t *testing.T) {
	join := errors.Join(io.EOF, os.ErrClosed)
	system := os.NewSyscallError("read", join)
	op := &net.OpError{Op: "read", Err: system}
	top := &url.Error{Op: "Get", Err: op}

	var w errtree.Walker
	var seen []error
	branches := w.Chain(top, 0, func(part error) bool { seen = append(seen, part); return true })

	assert.Equal(t, []error{top, op, system, join}, seen)
	assert.Equal(t, []error{io.EOF, os.ErrClosed}, branches)
	assert.Nil(t, w.Chain(top, 0, func(part error) bool { return part != join }), "the visitor said stop")
	assert.False(t, w.Incomplete)
}

func TestChainSaysWhenItLeftPartsUnread(t *testing.T) {
	cycle := &wrapError{}
	cycle.next = cycle
	for err, incomplete := range map[error]bool{cycle: false, endless(0): true} {
		var w errtree.Walker
		w.Chain(err, 0, func(error) bool { return true })
		assert.Equal(t, incomplete, w.Incomplete, err)
	}
}

func TestSearchesSurviveAnyError(t *testing.T) {
	cycle := &joinError{}
	cycle.branches = []error{cycle, cycle, io.EOF}
	for name, tt := range map[string]struct {
		err             error
		inTree, inChain bool
	}{
		"nil":                       {nil, false, false},
		"a typed nil":               {(*wrapError)(nil), false, false},
		"wrapped":                   {fmt.Errorf("a: %w", io.EOF), true, true},
		"joined":                    {errors.Join(os.ErrClosed, &wrapError{io.EOF}), true, false},
		"go-multierror":             {&multiError{joinError{[]error{os.ErrClosed, io.EOF}}}, true, false},
		"beside nils":               {&joinError{[]error{nil, (*wrapError)(nil), io.EOF}}, true, false},
		"beside a panicking Unwrap": {errors.Join(promoted{}, io.EOF), true, false},
		"beneath a panicking Is":    {&isPanics{wrapError{io.EOF}}, true, true},
		"beside an incomparable":    {errors.Join(sliceError{1}, io.EOF), true, false},
		"in a join of itself":       {cycle, true, false},
		"absent":                    {errors.Join(os.ErrClosed, sliceError{1}), false, false},
	} {
		assert.Equal(t, tt.inTree, errtree.Is(tt.err, io.EOF), name)
		assert.Equal(t, tt.inChain, errtree.InChain(tt.err, func(part error) bool { return errtree.Matches(part, io.EOF) }), name)
	}
	assert.False(t, errtree.Is(sliceError{1}, sliceError{1}))
}
