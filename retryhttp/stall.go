package retryhttp

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// stallingBody fails a Read that gets no byte in time. Its timer runs only
// during a Read, so a slow reader is no stall. It is on the system clock:
// sockets do not follow an injected one.
type stallingBody struct {
	source      io.Reader
	closeSource func() error
	timeout     time.Duration
	timer       *time.Timer
	err         error // once the timer has closed the source
}

func watchForStalls(body io.ReadCloser, timeout time.Duration) io.ReadCloser {
	if timeout == 0 || body == http.NoBody {
		return body
	}
	return &stallingBody{source: body, closeSource: sync.OnceValue(body.Close), timeout: timeout}
}

func (b *stallingBody) Read(p []byte) (int, error) {
	switch {
	case b.err != nil:
		return 0, b.err
	case b.timer == nil:
		b.timer = time.AfterFunc(b.timeout, func() { _ = b.closeSource() })
	default:
		b.timer.Reset(b.timeout)
	}
	n, err := b.source.Read(p)
	if b.timer.Stop() {
		return n, err
	}
	b.err = stalled(b.timeout)
	if n > 0 && err == io.EOF { // the last bytes came just as the timer fired
		b.err = io.EOF
	}
	return n, b.err
}

func (b *stallingBody) Close() error { return b.closeSource() }

func stalled(timeout time.Duration) error {
	return timeoutError{fmt.Errorf("the response stalled for %v: %w", timeout, os.ErrDeadlineExceeded)}
}
