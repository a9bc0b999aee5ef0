// Package open tells a result that still needs its context, such as rows or a response,
// from one that is complete. It imports neither net/http nor any client.
package open

import (
	"io"
	"reflect"
	"sync"
)

// Is reports whether result is open: it has a method Close, CloseSend, Rollback or Wait, is
// a row that has yet to be scanned, or has a field Body that is an io.Closer. Nil is not open.
func Is[T any](result T) bool {
	t := reflect.TypeOf(result) // for an interface, the value's own
	if t == nil {
		return false
	}
	s := shapeOf(t)
	return (s.hasMethod || s.body != nil) && s.isOpen(reflect.ValueOf(result))
}

// shape is how the values of a type can be open.
type shape struct {
	hasMethod bool
	body      []int // the index of the field, if it can hold an io.Closer
}

// row is *sql.Row, and what pgx and sqlx have in its place.
type row interface{ Scan(...any) error }

var (
	closerType = reflect.TypeFor[io.Closer]()
	shapes     sync.Map // by reflect.Type
)

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	// Each name is a constant, or the linker would keep every method in the user's program.
	has := func(_ reflect.Method, ok bool) bool { return ok }
	s := &shape{hasMethod: has(t.MethodByName("Close")) || has(t.MethodByName("CloseSend")) ||
		has(t.MethodByName("Rollback")) || has(t.MethodByName("Wait")) || t.Implements(reflect.TypeFor[row]())}

	fields := t
	if t.Kind() == reflect.Pointer {
		fields = t.Elem()
	}
	if fields.Kind() == reflect.Struct {
		if f, ok := fields.FieldByName("Body"); ok && (f.Type.Kind() == reflect.Interface || f.Type.Implements(closerType)) {
			s.body = f.Index
		}
	}
	shapes.Store(t, s)
	return s
}

func (s *shape) isOpen(v reflect.Value) bool {
	if isNil(v) {
		return false
	}
	if s.hasMethod {
		return true
	}
	body, _ := reflect.Indirect(v).FieldByIndexErr(s.body) // the zero Value beyond a nil embedded pointer
	if body.Kind() == reflect.Interface {
		body = body.Elem()
	}
	return !isNil(body) && body.Type().Implements(closerType)
}

func isNil(v reflect.Value) bool { return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() }
