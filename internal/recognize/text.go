package recognize

import (
	"errors"
	"reflect"
	"strings"
)

// text describes an error by its own message, whole or by its fixed start: a
// server or a user may control the rest.
type text struct {
	is, starts string // one of the two; starts holds at least the first word and a space
	class      Class
	flags      Flags

	// read, if set, gives the verdict in place of class and flags.
	read func(err error, msg string, above Flags) Verdict
}

var plainType = reflect.TypeOf(errors.New(""))

// IsPlain reports whether err is from errors.New, or from fmt.Errorf without %w. It then wraps nothing.
func IsPlain(err error) bool { return reflect.TypeOf(err) == plainType }

// textsByWord indexes the table's texts by their first word, so the usual
// stranger costs one lookup.
var textsByWord = map[string][]text{}

func init() {
	for i := range table {
		for _, t := range table[i].texts {
			word := firstWord(t.is + t.starts)
			textsByWord[word] = append(textsByWord[word], t)
		}
	}
}

func firstWord(msg string) string {
	if i := strings.IndexByte(msg, ' '); i >= 0 {
		return msg[:i]
	}
	return msg
}

func readPlain(err error, above Flags) Verdict {
	msg := err.Error()
	if above&quoting != 0 {
		return match(sentinels, err, msg, above)
	}
	if texts := textsByWord[firstWord(msg)]; texts != nil {
		return match(texts, err, msg, above)
	}
	return Verdict{}
}

// match returns the verdict of the first of the texts that fits msg.
func match(texts []text, err error, msg string, above Flags) Verdict {
	for i := range texts {
		switch t := &texts[i]; {
		case t.is != "" && msg != t.is, !strings.HasPrefix(msg, t.starts):
		case t.read != nil:
			return t.read(err, msg, above)
		default:
			return cause(t.class).with(t.flags)
		}
	}
	return Verdict{}
}

// byText returns the reader for a library's own type that offers nothing but its
// message. No stranger has its Error method called: that may be slow, may panic,
// or may begin with text that somebody else chose.
func byText(texts []text) reader {
	return func(err error, above Flags) Verdict { return match(texts, err, err.Error(), above) }
}

// PlainText returns the message of a plain error, and "" for any other.
func PlainText(err error) string {
	if !IsPlain(err) {
		return ""
	}
	return err.Error()
}

func startsWithAny(msg string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(msg, prefix) {
			return true
		}
	}
	return false
}

func containsAny(msg string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(msg, part) {
			return true
		}
	}
	return false
}
