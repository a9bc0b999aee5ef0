// Package redact keeps the secrets in URLs out of the text that the library writes.
package redact

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/retry/retry/internal/errtree"
)

// Text returns the message of err, without the user, query and fragment of any URL in it.
func Text(err error) string { return clean(err, fmt.Sprint(err)) }

// Error returns err if Text would change nothing, and otherwise a plain error with
// that text. It does not wrap err, or a log handler could find the secret there.
func Error(err error) error {
	text := fmt.Sprint(err)
	if cleaned := clean(err, text); cleaned != text {
		return errors.New(cleaned)
	}
	return err
}

func clean(err error, text string) string {
	if !strings.ContainsAny(text, "?#@") {
		return text
	}
	// A URL without a scheme can be told from other text only by its *url.Error.
	errtree.Any(err, func(part error) bool {
		if e, ok := part.(*url.Error); ok && !strings.Contains(e.URL, "://") {
			text = strings.ReplaceAll(text, strconv.Quote(e.URL), strconv.Quote(bare(e.URL)))
		}
		return false
	})
	return cleanAbsolute(text)
}

// cleanAbsolute finds URLs by their "://", so also where an error was flattened into text.
func cleanAbsolute(text string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(text, "://")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		quoted := strings.HasSuffix(strings.TrimRight(strings.ToLower(before), schemeLetters), `"`)
		n := urlLength(after, quoted)
		b.WriteString(":" + bare("//"+after[:n]))
		text = after[n:]
	}
}

const schemeLetters = "abcdefghijklmnopqrstuvwxyz0123456789+-."

// urlLength returns where the URL at the start of text ends. Inside quotes it may hold spaces.
func urlLength(text string, quoted bool) int {
	if quoted {
		for i := 0; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				return i
			}
		}
	}
	if end := strings.IndexAny(text, " \t\r\n"); end >= 0 {
		text = text[:end]
	}
	return len(strings.TrimRight(text, `:;,.)]>'"`))
}

// bare cuts a URL as text, because one that cannot be parsed has secrets too.
func bare(u string) string {
	if end := strings.IndexAny(u, "?#"); end >= 0 {
		u = u[:end]
	}
	rest := strings.TrimPrefix(u, "//")
	authority, _, _ := strings.Cut(rest, "/")
	return u[:len(u)-len(rest)] + rest[strings.LastIndexByte(authority, '@')+1:]
}
