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
	if !hasBody(x.req) || x.body == nil && !x.bodySent {
		x.bodySent = true
		return x.req, nil
	}
	next := *x.req
	if x.body != nil {
		next.Body, err = x.body.newReader()
	} else if next.Body, err = x.req.GetBody(); err != nil {
		err = fmt.Errorf("GetBody: %w", err)
	}
	return &next, err
}

// replayableBody is a request body without GetBody. It serves one attempt after another
// for as long as none has read from it, and a regular file also after that. Base closes
// whatever it is given, even after a failed dial, so it gets a bodyReader and not the source.
type replayableBody struct {
	source      io.Reader
	closeSource func() error
	file        *os.File // the source, if it can be read again
	start       int64    // in file

	mu      sync.Mutex
	current *bodyReader // the only one that may read; nil once recalled or closed
	reads   int         // those that are running or got something
	given   bool        // no further attempt will come
}

// newReplayableBody returns nil unless req has a body and no GetBody.
func newReplayableBody(req *http.Request) *replayableBody {
	if !hasBody(req) || req.GetBody != nil {
		return nil
	}
	s := &replayableBody{source: req.Body, closeSource: sync.OnceValue(req.Body.Close)}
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
func (s *replayableBody) usedUp() bool { return s.reads > 0 && s.file == nil }

func (s *replayableBody) newReader() (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usedUp() { // the last attempt began to read just before the recall
		return nil, errBodySpent
	}
	s.current = &bodyReader{s, s.source}
	if s.reads > 0 { // the first attempt may still be moving the file's own offset
		s.current.reader = io.NewSectionReader(s.file, s.start, math.MaxInt64)
	}
	return s.current, nil
}

// intact reports whether another attempt can have the whole body. If so, recall ends the current reader.
func (s *replayableBody) intact(recall bool) bool {
	if s == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if recall && !s.usedUp() {
		s.current = nil
	}
	return !s.usedUp()
}

// finish closes the source. An attempt that got its response may still be sending,
// so then the source closes with its reader.
func (s *replayableBody) finish(answered bool) {
	s.mu.Lock()
	if s.given = true; !answered {
		s.current = nil
	}
	over := s.current == nil
	s.mu.Unlock()
	if over {
		_ = s.closeSource()
	}
}

// bodyReader is one attempt's view of a replayableBody.
type bodyReader struct {
	*replayableBody
	reader io.Reader
}

// beginRead counts a read, if l is still the current reader.
func (l *bodyReader) beginRead() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != l {
		return http.ErrBodyReadAfterClose
	}
	l.reads++
	return nil
}

func (l *bodyReader) Read(p []byte) (int, error) {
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
func (l *bodyReader) SyscallConn() (syscall.RawConn, error) {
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
func (l *bodyReader) Close() error {
	l.mu.Lock()
	mine := l.current == l
	if mine {
		l.current = nil
	}
	last := mine && (l.given || l.usedUp())
	l.mu.Unlock()
	if last {
		return l.closeSource()
	}
	return nil
}
