package retryhttp

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"syscall"
)

// stream is a request body that can be read only once. It is lent to one attempt
// after another for as long as none has read from it. Base closes whatever it is
// given, even after a failed dial, so it gets a loan and not the source.
type stream struct {
	source      io.Reader
	closeSource func() error

	mu       sync.Mutex
	borrower *loan // the only one that may read; nil once recalled or closed
	reads    int   // those that are running or got something
	given    bool  // no further attempt will come
}

func newStream(body io.ReadCloser) *stream {
	return &stream{source: body, closeSource: sync.OnceValue(body.Close)}
}

func (s *stream) lend() (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reads > 0 { // the last attempt began to read just before the recall
		return nil, errBodySpent
	}
	s.borrower = &loan{s}
	return s.borrower, nil
}

func (s *stream) touched() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads > 0
}

// recall ends the loan, unless the borrower has begun to read.
func (s *stream) recall() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reads == 0 {
		s.borrower = nil
	}
	return s.reads == 0
}

// close ends the loan and closes the source.
func (s *stream) close() {
	s.mu.Lock()
	s.borrower = nil
	s.mu.Unlock()
	_ = s.closeSource()
}

// giveAway has the source closed with the current loan, or now if that is over.
func (s *stream) giveAway() {
	s.mu.Lock()
	s.given = true
	over := s.borrower == nil
	s.mu.Unlock()
	if over {
		_ = s.closeSource()
	}
}

// loan is one attempt's view of a stream.
type loan struct{ *stream }

// beginRead counts a read, if the loan still stands.
func (l *loan) beginRead() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.borrower != l {
		return http.ErrBodyReadAfterClose
	}
	l.reads++
	return nil
}

func (l *loan) Read(p []byte) (int, error) {
	if err := l.beginRead(); err != nil {
		return 0, err
	}
	n, err := l.source.Read(p)
	if n == 0 && (err == nil || err == io.EOF) {
		l.mu.Lock()
		l.reads--
		l.mu.Unlock()
	}
	return n, err
}

// SyscallConn lets the kernel send a file by itself, as it does for a plain client.
func (l *loan) SyscallConn() (syscall.RawConn, error) {
	file, ok := l.source.(*os.File)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	if err := l.beginRead(); err != nil {
		return nil, err
	}
	return file.SyscallConn()
}

// Close closes the source if no other attempt can use it. It must not put that
// off: Base may be closing the body to unblock its own Read.
func (l *loan) Close() error {
	l.mu.Lock()
	current := l.borrower == l
	if current {
		l.borrower = nil
	}
	last := current && (l.given || l.reads > 0)
	l.mu.Unlock()
	if last {
		return l.closeSource()
	}
	return nil
}
