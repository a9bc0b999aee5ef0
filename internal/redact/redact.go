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
	if !strings.ContainsAny(text, "?#@") && !strings.Contains(text, badPort) {
		return text
	}
	// A URL without a scheme can be told from other text only by its *url.Error, or
	// by the words that net/http and net/url put before one that they cannot parse.
	var pairs []string
	errtree.Any(err, func(part error) bool {
		if e, ok := part.(*url.Error); ok && !strings.Contains(e.URL, "://") {
			pairs = append(pairs, strconv.Quote(e.URL), strconv.Quote(bare(e.URL)))
		}
		return false
	})
	if pairs != nil { // in one pass, since a join may hold thousands
		text = strings.NewReplacer(pairs...).Replace(text)
	}
	text = replaceQuoted(text, `Location header "`, bare)
	text = replaceQuoted(text, `parse "`, bare)
	text = replaceQuoted(text, badPort, func(string) string { return "" })
	return cleanAbsolute(text)
}

// badPort is how net/url quotes the start of a password that has a /, ? or # in it.
const badPort = `invalid port "`

// replaceQuoted rewrites each quoted text that the marker, which ends in the quote, opens.
func replaceQuoted(text, marker string, rewrite func(string) string) string {
	pieces := strings.Split(text, marker)
	for i, piece := range pieces[1:] {
		n, _ := urlLength(piece, true)
		pieces[i+1] = rewrite(piece[:n]) + piece[n:]
	}
	return strings.Join(pieces, marker)
}

// cleanAbsolute finds URLs by their "://", so also where an error was flattened into text.
func cleanAbsolute(text string) string {
	var b strings.Builder
	for quotesClose := true; ; {
		before, after, found := strings.Cut(text, "://")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		quoted := quotesClose && strings.HasSuffix(strings.TrimRight(strings.ToLower(before), schemeLetters), `"`)
		n, closed := urlLength(after, quoted)
		if quoted && !closed { // so no later URL need search the rest of the text again
			quotesClose = false
		}
		b.WriteString(":" + bare("//"+after[:n]))
		text = after[n:]
	}
}

const schemeLetters = "abcdefghijklmnopqrstuvwxyz0123456789+-."

// urlLength returns where the URL at the start of text ends. Inside quotes it may
// hold spaces, and closed says whether the quote that ends it was found.
func urlLength(text string, quoted bool) (n int, closed bool) {
	if quoted {
		for i := 0; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				return i, true
			}
		}
	}
	if end := strings.IndexAny(text, " \t\r\n"); end >= 0 {
		text = text[:end]
	}
	return len(strings.TrimRight(text, `:;,.)]>'"`)), false
}

// bare cuts a URL as text, because one that cannot be parsed has secrets too.
func bare(u string) string {
	start := 0
	if scheme, _, ok := strings.Cut(u, "//"); ok && !strings.ContainsAny(scheme, "/?#@") {
		start = len(scheme) + len("//")
	}
	for rest := u[start:]; ; {
		authority := upTo(rest, "/?#")
		host := authority[strings.LastIndexByte(authority, '@')+1:]
		if i := strings.LastIndexAny(host, ":]"); start == 0 || i < 0 || strings.Trim(host[i+1:], "0123456789") == "" {
			return u[:start] + upTo(rest[len(authority)-len(host):], "?#")
		}
		// That is no port, but the start of a password that has a /, ? or # in it.
		_, rest, _ = strings.Cut(rest[len(authority):], "@")
	}
}

func upTo(s, chars string) string {
	if end := strings.IndexAny(s, chars); end >= 0 {
		return s[:end]
	}
	return s
}
