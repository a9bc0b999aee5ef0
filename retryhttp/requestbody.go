package retryhttp

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"sync"
	"syscall"
)

var errBodySpent = errors.New("the body cannot be sent again without GetBody")

// withBody returns the request, or a copy, with a body for the next attempt. No two
// attempts share a reader: Base may go on reading one after it has returned.
func (x *exchange) withBody() (_ *http.Request, err error) {
	if !hasBody(x.req) || x.stream == nil && !x.bodySent {
		x.bodySent = true
		return x.req, nil
	}
	next := *x.req
	if x.stream != nil {
		next.Body, err = x.stream.lend()
	} else if next.Body, err = x.req.GetBody(); err != nil {
		err = fmt.Errorf("GetBody: %w", err)
	}
	return &next, err
}

// stream is a request body without GetBody. It is lent to one attempt after another
// for as long as none has read from it, and a regular file also after that. Base closes
// whatever it is given, even after a failed dial, so it gets a loan and not the source.
type stream struct {
	source      io.Reader
	closeSource func() error
	file        *os.File // the source, if it can be read again
	start       int64    // in file

	mu       sync.Mutex
	borrower *loan // the only one that may read; nil once recalled or closed
	reads    int   // those that are running or got something
	given    bool  // no further attempt will come
}

// newStream returns nil unless req has a body and no GetBody.
func newStream(req *http.Request) *stream {
	if !hasBody(req) || req.GetBody != nil {
		return nil
	}
	s := &stream{source: req.Body, closeSource: sync.OnceValue(req.Body.Close)}
	if file, ok := req.Body.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if s.start, err = file.Seek(0, io.SeekCurrent); err == nil {
				s.file = file
			}
		}
	}
	return s
}

// usedUp needs the lock.
func (s *stream) usedUp() bool { return s.reads > 0 && s.file == nil }

func (s *stream) lend() (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usedUp() { // the last attempt began to read just before the recall
		return nil, errBodySpent
	}
	s.borrower = &loan{s, s.source}
	if s.reads > 0 { // the first attempt may still be moving the file's own offset
		s.borrower.reader = io.NewSectionReader(s.file, s.start, math.MaxInt64)
	}
	return s.borrower, nil
}

// intact reports whether another attempt can have the whole body. If so, recall ends the present loan.
func (s *stream) intact(recall bool) bool {
	if s == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if recall && !s.usedUp() {
		s.borrower = nil
	}
	return !s.usedUp()
}

// finish closes the source. An attempt that got its response may still be sending,
// so then the source closes with its loan.
func (s *stream) finish(answered bool) {
	s.mu.Lock()
	if s.given = true; !answered {
		s.borrower = nil
	}
	over := s.borrower == nil
	s.mu.Unlock()
	if over {
		_ = s.closeSource()
	}
}

// loan is one attempt's view of a stream.
type loan struct {
	*stream
	reader io.Reader
}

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
	n, err := l.reader.Read(p)
	if n == 0 && (err == nil || err == io.EOF) {
		l.mu.Lock()
		l.reads--
		l.mu.Unlock()
	}
	return n, err
}

// SyscallConn lets the kernel send a file by itself, as it does for a plain client.
func (l *loan) SyscallConn() (syscall.RawConn, error) {
	file, ok := l.reader.(*os.File)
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
	last := current && (l.given || l.usedUp())
	l.mu.Unlock()
	if last {
		return l.closeSource()
	}
	return nil
}
