package retryhttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/retryafter"
)

const maxPreviewBytes = 1 << 20

// It is permanent so that a Check which passes it on makes the response final.
var errPreviewTooLong = retry.Permanent(errors.New("retryhttp: Check cannot read more than 1 MiB of a body"))

// preview shows resp to check, and leaves the body as if check had not touched it.
func preview(resp *http.Response, check func(*http.Response) error) error {
	body := &previewedBody{ReadCloser: resp.Body}
	defer func() { // also after a panic, so that the body can be closed
		resp.Body = body
		if len(body.seen) == 0 && (body.err == nil || body.ReadCloser == http.NoBody) {
			resp.Body = body.ReadCloser
		}
	}()
	resp.Body = io.NopCloser(previewReader{body})
	return check(resp)
}

// previewedBody gives again what a preview has read, and then the rest.
type previewedBody struct {
	io.ReadCloser
	seen []byte
	err  error // which ended the preview's reading
}

func (b *previewedBody) Read(p []byte) (int, error) {
	if len(b.seen) > 0 {
		n := copy(p, b.seen)
		if b.seen = b.seen[n:]; len(b.seen) == 0 {
			b.seen = nil // or a long download would hold on to it
		}
		return n, nil
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.ReadCloser.Read(p)
}

// previewReader fills a previewedBody.
type previewReader struct{ body *previewedBody }

func (r previewReader) Read(p []byte) (n int, err error) {
	b := r.body
	// One byte more than the limit tells a longer body from one that just fits.
	if room := maxPreviewBytes + 1 - len(b.seen); room > 0 && b.err == nil {
		n, b.err = b.ReadCloser.Read(p[:min(len(p), room)])
		b.seen = append(b.seen, p[:n]...)
	}
	if len(b.seen) > maxPreviewBytes {
		return max(n-1, 0), errPreviewTooLong
	}
	return n, b.err
}

// withRetryAfter gives Check's error the Retry-After of resp, unless it has its own.
func withRetryAfter(err error, resp *http.Response) error {
	if _, ok := retry.RetryAfter(err); ok {
		return err
	}
	advice := retryafter.Read(resp.Header, time.Now)
	if advice.Forbidden {
		err = fmt.Errorf("%w%s", err, doNotRetryNote)
	}
	return retry.WithRetryAfter(err, advice.Wait)
}
