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

// requestBody gives each attempt the request's body, and sees that it is closed.
type requestBody struct {
	// unsent is the request's own body, until Base takes over the duty to close it.
	unsent io.Closer
	stream *stream // instead, for a body without GetBody
}

func newRequestBody(req *http.Request) requestBody {
	switch {
	case !hasBody(req):
		return requestBody{}
	case req.GetBody == nil:
		return requestBody{stream: newStream(req.Body)}
	}
	return requestBody{unsent: req.Body}
}

// attach returns req, or a copy, with a body for the next attempt. No two
// attempts share a reader: Base may go on reading one after it has returned.
func (b *requestBody) attach(req *http.Request) (*http.Request, error) {
	if !hasBody(req) || b.unsent != nil {
		b.unsent = nil
		return req, nil
	}
	next := *req
	var err error
	if b.stream != nil {
		next.Body, err = b.stream.lend()
	} else if next.Body, err = req.GetBody(); err != nil {
		err = fmt.Errorf("GetBody: %w", err)
	}
	return &next, err
}

// spent reports whether no further attempt can have the whole body.
func (b *requestBody) spent() bool { return b.stream != nil && b.stream.spent() }

// recall takes the body back from an attempt that is to be repeated, unless it is spent.
func (b *requestBody) recall() bool { return b.stream == nil || b.stream.recall() }

// handOver leaves the closing to the attempt that was answered, which may still
// be sending.
func (b *requestBody) handOver() {
	if b.stream != nil {
		b.stream.giveAway()
		b.stream = nil
	}
}

// close closes the body, unless that is now the duty of Base.
func (b *requestBody) close() {
	if b.unsent != nil {
		b.unsent.Close()
	}
	if b.stream != nil {
		b.stream.close()
	}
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

func newStream(body io.ReadCloser) *stream {
	s := &stream{source: body, closeSource: sync.OnceValue(body.Close)}
	if file, ok := body.(*os.File); ok {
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

func (s *stream) spent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usedUp()
}

// recall ends the loan, unless the borrower has begun to use it up.
func (s *stream) recall() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.usedUp() {
		s.borrower = nil
	}
	return !s.usedUp()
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
