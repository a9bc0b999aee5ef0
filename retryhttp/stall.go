package retryhttp

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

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

func stalled(timeout time.Duration) error {
	return timeoutError{fmt.Errorf("the response stalled for %v: %w", timeout, os.ErrDeadlineExceeded)}
}
