package retryhttp

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// ErrChanged is matched by the error from a resumed body whose server no longer
// offers the rest of the same bytes, usually because the file was replaced. What
// was read so far is of no use. It is transient, so an enclosing loop starts again.
var ErrChanged error = changedError{}

type changedError struct{}

func (changedError) Error() string { return "the resource changed during the download" }

// Retryable makes it transient. A mark would, too, but would overrule classifiers.
func (changedError) Retryable() bool { return true }

func changed(how string) error { return fmt.Errorf("%w: %s", ErrChanged, how) }

// version tells one content of a resource from any other.
type version struct {
	etag     string
	modified time.Time // serves if there is no etag
	encoding string
}

// versionOf fails if resp has no strong validator (RFC 9110, sections 8.8 and 13.1.5).
func versionOf(resp *http.Response) (version, error) {
	v := version{etag: resp.Header.Get("ETag"), encoding: encodingOf(resp)}
	switch {
	case resp.Uncompressed:
		return v, errors.New("Base has decompressed the body")
	case len(v.etag) >= 2 && strings.HasPrefix(v.etag, `"`) && strings.HasSuffix(v.etag, `"`):
		return v, nil
	case v.etag != "":
		return v, errors.New("the ETag is weak or malformed")
	}
	var err error
	if v.modified, err = http.ParseTime(resp.Header.Get("Last-Modified")); err != nil {
		return v, errors.New("the response has no ETag or Last-Modified")
	}
	// A file may change twice within the second that Last-Modified names.
	if date, err := http.ParseTime(resp.Header.Get("Date")); err != nil || date.Sub(v.modified) < time.Second {
		return v, errors.New("the response has no ETag, and no Date later than its Last-Modified")
	}
	return v, nil
}

func encodingOf(resp *http.Response) string {
	encoding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ", "))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// ifRange returns the value for the header If-Range.
func (v version) ifRange() string {
	if v.etag != "" {
		return v.etag
	}
	return v.modified.UTC().Format(http.TimeFormat)
}

// verify returns ErrChanged unless resp, a 200 or 206, is of this version. It
// does not trust the server to have heeded If-Range.
func (v version) verify(resp *http.Response) error {
	if resp.Uncompressed || encodingOf(resp) != v.encoding {
		return changed("its Content-Encoding differs")
	}
	if v.etag != "" {
		if resp.Header.Get("ETag") != v.etag {
			return changed("its ETag differs")
		}
		return nil
	}
	date := resp.Header.Get("Last-Modified")
	if date == "" && resp.StatusCode == http.StatusPartialContent {
		return nil // RFC 9110, section 15.3.7, has it left out
	}
	if modified, err := http.ParseTime(date); err != nil || !modified.Equal(v.modified) {
		return changed("its Last-Modified differs")
	}
	return nil
}
