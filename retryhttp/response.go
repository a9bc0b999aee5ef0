package retryhttp

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Past these bounds, a new connection is cheaper than saving the old one.
const (
	maxDrainBytes = 64 << 10
	maxDrainTime  = 100 * time.Millisecond
)

// discard closes a response that the caller will not see. It reads the body
// first, because closing an unread one costs an HTTP/1 connection.
//
// The time bounds are on the system clock: sockets do not follow an injected one.
func discard(ctx context.Context, resp *http.Response, within time.Duration) {
	defer resp.Body.Close() // which also ends a read that is still waiting
	if resp.Body == http.NoBody || resp.ContentLength > maxDrainBytes {
		return
	}
	ctx, drained := context.WithTimeout(ctx, min(within, maxDrainTime))
	go func() {
		defer drained()
		_, _ = io.CopyN(io.Discard, resp.Body, maxDrainBytes+1)
	}()
	<-ctx.Done()
}

// responseBody is the body of a response that needs more than Base gave it.
type responseBody struct {
	io.ReadCloser
	release context.CancelCauseFunc // of the request's context; may be nil
	unsafe  bool                    // the request must not be repeated
}

// upgradedBody keeps the Write method of a connection that switched protocols.
type upgradedBody struct {
	*responseBody
	io.Writer
}

func wrapBody(body io.ReadCloser, release context.CancelCauseFunc, unsafe bool) io.ReadCloser {
	if body == http.NoBody {
		if release != nil {
			release(nil)
		}
		return body
	}
	wrapped := &responseBody{body, release, unsafe}
	if w, ok := body.(io.Writer); ok {
		return upgradedBody{wrapped, w}
	}
	return wrapped
}

// Read keeps an enclosing loop from repeating a POST whose answer broke off.
func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if !b.unsafe || err == nil || err == io.EOF {
		return n, err
	}
	return n, keepTimeout(outcomeUnknown(err))
}

func (b *responseBody) Close() error {
	if b.release != nil {
		defer b.release(nil)
	}
	return b.ReadCloser.Close()
}

// CloseWrite half-closes the connection, as the body from net/http can.
func (b upgradedBody) CloseWrite() error {
	if conn, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}
