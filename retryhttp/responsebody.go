package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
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

// Read keeps an enclosing loop from repeating a POST whose response broke off.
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

// stallingBody fails a Read that gets no byte in time. Only the time inside a Read
// counts, so a slow reader is no stall. It is on the system clock: sockets do not
// follow an injected one.
//
// To set and stop a timer for each Read would cost a fast download a twentieth of
// its speed. So the timer runs on from one to the next, and looks when it fires.
type stallingBody struct {
	source      io.Reader
	closeSource func() error
	timeout     time.Duration
	err         error // once the timer has closed the source

	mu      sync.Mutex
	timer   *time.Timer // nil unless it is running
	reading time.Time   // when the present Read began; zero between two
	stalled bool
}

func watchForStalls(body io.ReadCloser, timeout time.Duration) io.ReadCloser {
	if timeout == 0 || body == http.NoBody {
		return body
	}
	return &stallingBody{source: body, closeSource: sync.OnceValue(body.Close), timeout: timeout}
}

func (b *stallingBody) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	b.beginRead()
	n, err := b.source.Read(p)
	if !b.endRead(err != nil) {
		return n, err
	}
	b.err = stalled(b.timeout)
	if n > 0 && err == io.EOF { // the last bytes came just as the timer fired
		b.err = io.EOF
	}
	return n, b.err
}

func (b *stallingBody) beginRead() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reading = time.Now()
	if b.timer == nil {
		b.timer = time.AfterFunc(b.timeout, b.look)
	}
}

// endRead reports whether the Read has stalled. After the last, no timer is left.
func (b *stallingBody) endRead(last bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reading = time.Time{}
	if last && b.timer != nil && b.timer.Stop() {
		b.timer = nil
	}
	return b.stalled
}

// look runs when the timer fires.
func (b *stallingBody) look() {
	b.mu.Lock()
	reading, left := !b.reading.IsZero(), b.timeout-time.Since(b.reading)
	if reading && left > 0 {
		b.timer.Reset(left)
	} else {
		b.timer, b.stalled = nil, reading
	}
	stalled := b.stalled
	b.mu.Unlock()
	if stalled {
		_ = b.closeSource()
	}
}

func (b *stallingBody) Close() error {
	b.endRead(true)
	return b.closeSource()
}

var errStalled = errors.New("the response stalled")

func stalled(timeout time.Duration) error {
	return timeoutError{fmt.Errorf("%w for %v: %w", errStalled, timeout, os.ErrDeadlineExceeded)}
}
