package recognize

import "strings"

// jsonStrings returns the strings that a key has anywhere in a JSON text, each as far as
// its first quote. key includes its own quotes. A decoder would weigh on every program,
// and a message cannot imitate a member, as its quotes are escaped.
func jsonStrings(text, key string) (values []string) {
	for {
		_, rest, found := strings.Cut(text, key)
		if !found {
			return values
		}
		if value, isString := strings.CutPrefix(strings.TrimLeft(rest, ": \t\r\n"), `"`); isString {
			value, _, _ = strings.Cut(value, `"`)
			values = append(values, value)
		}
		text = rest
	}
}
