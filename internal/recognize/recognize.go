// Package recognize holds what the library knows about other people's errors,
// a file for each family. It imports the standard library only.
//
// A recogniser judges one error value and never what it wraps. The root package
// walks the tree, so that each part is visited once.
package recognize

import (
	"errors"
	"reflect"
	"strings"
)

// Class mirrors retry.Class, which cannot be imported from here. The values rise
// with their rank, so max settles a disagreement.
type Class int

// The classes, as documented in the root package.
const (
	Unknown Class = iota
	Transient
	Dropped
	Overloaded
	Permanent
)

// Part judges err itself. inDial says that it lies inside a failed dial.
func Part(err error, inDial bool) Class {
	if msg := plainText(err); msg != "" {
		return max(sentinelClass(err, msg, inDial), textClass(msg))
	}
	return max(matcherClass(err, inDial), networkClass(err), errnoClass(err), tlsClass(err),
		replyClass(err), httpClass(err), sqlClass(err), libraryClass(err))
}

var plainType = reflect.TypeOf(errors.New(""))

// plainText returns the message of an error made by errors.New, or by
// fmt.Errorf without %w, and "" for any other.
func plainText(err error) string {
	if reflect.TypeOf(err) != plainType {
		return ""
	}
	return err.Error()
}

// libraryClass reads the message of an error type from a library that offers
// nothing else. No other type has its Error method called: it may be slow, may
// panic, or may begin with text that a stranger chose.
func libraryClass(err error) Class {
	switch packageOf(err) {
	case "golang.org/x/crypto/ssh", "golang.org/x/crypto/ssh/knownhosts":
		return sshText(err.Error())
	case "github.com/pkg/sftp":
		return sftpText(err.Error())
	case "google.golang.org/grpc/internal/status":
		return grpcText(err.Error())
	case mysqlPackage:
		return mysqlText(err.Error())
	case "net/netip":
		return Permanent // its only errors are about malformed addresses
	}
	return Unknown
}

// textClass judges a plain error by the start of its message. The first word
// picks the family, so the usual stranger costs one switch.
func textClass(msg string) Class {
	word, _, _ := strings.Cut(msg, " ")
	switch word {
	case "ssh:", "knownhosts:":
		return sshText(msg)
	case "rpc":
		return grpcText(msg)
	case "Error", "invalid":
		return mysqlText(msg)
	case "http:", "net/http:", "unsupported":
		return httpText(msg)
	case "missing":
		return networkText(msg)
	case "conn":
		return pgxText(msg)
	case "tls:":
		return tlsText(msg)
	}
	return Unknown
}

// permanentIf returns Permanent if msg starts with one of the prefixes.
func permanentIf(msg string, prefixes ...string) Class {
	for _, prefix := range prefixes {
		if strings.HasPrefix(msg, prefix) {
			return Permanent
		}
	}
	return Unknown
}

func packageOf(err error) string {
	t := reflect.TypeOf(err)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath()
}

// Is is errors.Is for err alone. The target must be comparable.
func Is(err, target error) bool {
	if err == target {
		return true
	}
	matcher, ok := err.(interface{ Is(error) bool })
	return ok && matcher.Is(target)
}

// IsNil reports whether v is nil, or holds a nil pointer or function, whose
// methods may panic.
func IsNil[T any](v T) bool {
	value := reflect.ValueOf(v)
	kind := value.Kind()
	return kind == reflect.Invalid || (kind == reflect.Pointer || kind == reflect.Func) && value.IsNil()
}
