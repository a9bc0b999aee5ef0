package recognize

import (
	"reflect"
	"strings"
)

// errorType is a type, with the package and name of what it points to if it is a pointer.
type errorType struct {
	reflect.Type
	pkg, name string
}

func describe(t reflect.Type) errorType {
	named := pointee(t)
	return errorType{t, named.PkgPath(), named.Name()}
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func (t errorType) is(pkg, name string) bool { return t.name == name && t.pkg == pkg }

// under reports whether the type is from that package or one below it, which
// takes in a module's later major versions.
func (t errorType) under(path string) bool {
	rest, ok := strings.CutPrefix(t.pkg, path)
	return ok && (rest == "" || rest[0] == '/')
}

func implements[I any](t errorType) bool { return t.Implements(reflect.TypeFor[I]()) }

// fieldPath leads to a field, perhaps through embedded structs. Nil leads nowhere.
type fieldPath []int

// findField returns the path to the first exported field that fits.
func (t errorType) findField(fits func(name string, t reflect.Type) bool) fieldPath {
	if paths := t.findFields(fits); paths != nil {
		return paths[0]
	}
	return nil
}

// fieldNamed returns the path to the exported field with that name, of whatever type.
func (t errorType) fieldNamed(want string) fieldPath {
	return t.findField(func(name string, _ reflect.Type) bool { return name == want })
}

func (t errorType) findFields(fits func(name string, t reflect.Type) bool) (paths []fieldPath) {
	if s := pointee(t.Type); s.Kind() == reflect.Struct {
		for _, f := range reflect.VisibleFields(s) {
			if f.IsExported() && fits(f.Name, f.Type) {
				paths = append(paths, f.Index)
			}
		}
	}
	return paths
}

// The functions below give zero values for whatever is nil, missing or of
// another type, so that a path into somebody else's value needs no checks.

func (path fieldPath) in(err error) reflect.Value {
	if path == nil {
		return reflect.Value{}
	}
	return path.from(reflect.ValueOf(err))
}

func (path fieldPath) from(v reflect.Value) reflect.Value {
	for _, i := range path {
		if v = reflect.Indirect(v); !v.IsValid() {
			break
		}
		v = v.Field(i)
	}
	return v
}

// field follows the named fields from v, through pointers.
func field(v reflect.Value, names ...string) reflect.Value {
	for _, name := range names {
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		f, ok := v.Type().FieldByName(name)
		if !ok {
			return reflect.Value{}
		}
		v = fieldPath(f.Index).from(v)
	}
	return v
}

func fieldOf(err error, names ...string) reflect.Value { return field(reflect.ValueOf(err), names...) }

// call returns the first result of a method without arguments. Name the method
// to MethodByName by a constant, at the caller: if a name is ever a variable, the
// linker keeps every exported method in the user's program.
func call(method reflect.Value) reflect.Value {
	defer ignorePanic()
	return method.Call(nil)[0]
}

func intOf(v reflect.Value) int {
	if !v.CanInt() {
		return 0
	}
	return int(v.Int())
}

func stringOf(v reflect.Value) string {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.String {
		return ""
	}
	return v.String()
}

// lengthOf returns the length of a slice.
func lengthOf(v reflect.Value) int {
	if v.Kind() != reflect.Slice {
		return 0
	}
	return v.Len()
}

// valueOf returns v as a T, such as an http.Header as a plain map.
func valueOf[T any](v reflect.Value) (result T) {
	if to := reflect.ValueOf(&result).Elem(); v.IsValid() && v.CanInterface() && v.Type().AssignableTo(to.Type()) {
		to.Set(v)
	}
	return result
}
