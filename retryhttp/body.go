package retryhttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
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
	case req.Body == nil || req.Body == http.NoBody:
		return requestBody{}
	case req.GetBody == nil:
		return requestBody{stream: newStream(req.Body)}
	}
	return requestBody{unsent: req.Body}
}

// attach returns req, or a copy, with a body for the next attempt. No two
// attempts share a reader: Base may go on reading one after it has returned.
func (b *requestBody) attach(req *http.Request) (*http.Request, error) {
	if req.Body == nil || req.Body == http.NoBody || b.unsent != nil {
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
func (b *requestBody) spent() bool { return b.stream != nil && b.stream.touched() }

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
