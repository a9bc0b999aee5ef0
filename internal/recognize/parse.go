package recognize

// parseType knows input of the wrong shape. json.SyntaxError is left out: it is
// what a gateway's HTML page and a truncated body look like.
func parseType(t errorType) reader {
	switch {
	case t.is("strconv", "NumError"),
		t.is("encoding/json", "UnmarshalTypeError"), t.is("encoding/json", "InvalidUnmarshalError"),
		t.is("encoding/json", "UnsupportedTypeError"), t.is("encoding/json", "UnsupportedValueError"):
		return always(ranked(rankBody, Permanent))
	}
	return nil
}
