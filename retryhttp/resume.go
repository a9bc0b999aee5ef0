package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/steer"
)

// resumes reports whether Resume applies to req.
func (t *Transport) resumes(req *http.Request) bool {
	return t.Resume && isGet(req) && plainRead(req)
}

// withoutTransparentGzip keeps net/http from decompressing the response to req,
// which would hide how many of the server's bytes have been read.
func withoutTransparentGzip(req *http.Request) *http.Request {
	if req.Header == nil || req.Header.Get("Accept-Encoding") != "" {
		return req
	}
	plain := *req
	plain.Header = req.Header.Clone()
	plain.Header.Set("Accept-Encoding", "identity")
	return &plain
}

// download is a response body that asks for the rest when it breaks. It reads
// one part after another: the first response's body, and then each continuation's.
type download struct {
	x      exchange // for continuations; its request's context ends on Close
	cancel context.CancelFunc

	version     version
	unresumable error // why there is no version, if there is none

	// Positions count from the start of the resource.
	next       int64 // the first byte that the caller has not had
	end, total int64 // where the body ends, and the resource; may be unknown
	partEnd    int64 // where part ends; may be unknown
	framed     bool  // the first response's end could be told from a break
	continued  bool  // part is a continuation's
	partFramed bool
	partOpen   bool  // part should end at partEnd, but no Content-Length holds it to that
	partErr    error // why part has ended, if it has
	err        error // what every further Read returns

	mu     sync.Mutex // for Close, which may come from any goroutine
	part   io.ReadCloser
	closed bool
}

// resumable returns the body that the caller gets with resp, the response that x ended on.
func resumable(x *exchange, resp *http.Response) io.ReadCloser {
	first, ok := spanOf(resp)
	if !ok || resp.Body == http.NoBody {
		return resp.Body
	}
	ctx, cancel := context.WithCancel(x.req.Context())
	d := &download{
		x:      exchange{transport: x.transport, policy: x.policy, req: x.req.WithContext(ctx), conn: x.conn, continuing: true},
		cancel: cancel,
		next:   first.start, end: first.end, total: first.total, partEnd: first.end,
		part: resp.Body, framed: framed(resp), partFramed: framed(resp),
	}
	d.version, d.unresumable = versionOf(resp)
	return d
}

func (d *download) Read(p []byte) (n int, err error) {
	for n == 0 && d.err == nil && len(p) > 0 {
		if d.partErr == nil {
			n = d.readPart(p)
		} else {
			n, d.err = d.afterPart(p)
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, d.err
}

var errTooLong = changed("the server sent more than the length or the range that it gave")

// readPart reads from the current part, and no further than it was said to go.
// It leaves io.EOF in partErr only if the part is whole.
func (d *download) readPart(p []byte) int {
	if d.next == d.partEnd {
		d.partErr = io.EOF
		if !d.continued {
			_, _ = d.part.Read(p[:1]) // net/http fills in the trailers when it meets the end
		} else if d.partOpen {
			if n, _ := d.part.Read(p[:1]); n > 0 {
				d.partErr = errTooLong
			}
		}
		return 0
	}
	n, err := d.part.Read(p[:min(int64(len(p)), d.partEnd-d.next)])
	d.next += int64(n)
	switch {
	case d.next == d.partEnd && err != nil:
		err = io.EOF // a break after the last byte has cost nothing
	case err == io.EOF && d.partEnd == unknown && (d.partFramed || !d.framed):
		d.end = d.next
	case err == io.EOF:
		err = io.ErrUnexpectedEOF
	}
	d.partErr = err
	return n
}

// afterPart ends the body, or reads the first bytes of another part into p.
func (d *download) afterPart(p []byte) (int, error) {
	open := d.setPart(http.NoBody)
	switch {
	case d.partErr == errTooLong:
		return 0, describe(d.x.req, errTooLong)
	case d.next == d.end:
		return 0, io.EOF
	case !open:
		return 0, http.ErrBodyReadAfterClose
	case d.partErr != io.EOF && (d.x.req.Context().Err() != nil || canceledTheOldWay(d.x.req)):
		return 0, d.partErr // the caller's own doing, and no outage
	case d.unresumable != nil:
		return 0, keepTimeout(describe(d.x.req, fmt.Errorf("%w (cannot resume: %v)", notEOF(d.partErr), d.unresumable)))
	}
	return d.resume(p)
}

// setPart closes the current part and puts body in its place. If the download
// has been closed, it closes body too and returns false.
func (d *download) setPart(body io.ReadCloser) bool {
	d.mu.Lock()
	old, closed := d.part, d.closed
	if !closed {
		d.part = body
	}
	d.mu.Unlock()
	if closed {
		old = body
	}
	old.Close()
	return !closed
}

// Close also ends a Read that is waiting, for the network or to retry.
func (d *download) Close() error {
	defer d.cancel()
	d.mu.Lock()
	part, closed := d.part, d.closed
	d.closed = true
	d.mu.Unlock()
	if closed {
		return nil
	}
	return part.Close()
}

// resume runs the policy until a continuation has put new bytes into p, or has
// shown that there are none. One run is one outage, however often it connects.
func (d *download) resume(p []byte) (n int, err error) {
	x := &d.x
	defer x.closeResponse()
	policy := *x.policy
	policy.OnSuccess = nil
	budget, release := budgetTimer(&policy)
	defer release()

	broke := d.partErr != io.EOF // or else the server just sent a shorter range than was asked for
	ctx := x.req.Context()
	if broke {
		ctx = steer.Unpaced{Context: ctx}
	}
	err = policy.Do(ctx, func(ctx context.Context) error {
		var err error
		replayed := broke
		if broke {
			broke, err = false, d.partErr
		} else if n, err = d.continueInto(ctx, budget, p); err == nil {
			return &steer.Result{Refund: true} // or a long download would empty the Throttle
		}
		x.conn.observe(nil, err)
		err = describe(x.req, fmt.Errorf("at byte %d: %w", d.next, notEOF(err)))
		if errtree.Is(err, ErrChanged) || canceledTheOldWay(x.req) {
			err = retry.Stop(err)
		}
		return &steer.Result{Err: err, Unsent: replayed, Unhealthy: true, Leftover: x.leftover()} // it brought no byte, however long it took
	})
	return n, keepTimeout(err)
}

// budgetTimer returns a context that ends when p's Budget would cut an attempt,
// if a call began now. An attempt's own context may end sooner, by AttemptTimeout.
func budgetTimer(p *retry.Policy) (context.Context, context.CancelFunc) {
	switch {
	case p.Budget == 0 || p.ResetAfter > 0:
		return context.Background(), func() {}
	case p.Clock != nil:
		return p.Clock.WithTimeout(context.Background(), p.Budget)
	}
	return context.WithTimeout(context.Background(), p.Budget)
}

// continueInto is one attempt: it asks for the rest, and reads the start of that into p.
func (d *download) continueInto(attempt, budget context.Context, p []byte) (n int, err error) {
	got, err := d.askForRest(attempt)
	if err != nil {
		return 0, err
	}
	resp := d.x.resp
	d.x.resp = nil
	if !d.setPart(resp.Body) {
		return 0, context.Canceled // by Close
	}
	d.total = min(d.total, got.total)
	d.end = min(d.end, d.total)
	d.partEnd, d.partErr, d.continued = min(got.end, d.end), nil, true
	d.partFramed, d.partOpen = framed(resp), resp.ContentLength < 0 && got.start < got.end && d.partEnd == min(got.end, d.total)

	// Skipping is part of the outage, but like any reading of a body it may outlast AttemptTimeout.
	defer context.AfterFunc(budget, func() { resp.Body.Close() })()
	if n, err = d.readAfter(d.next-got.start, resp, p); err != nil {
		d.setPart(http.NoBody)
		return 0, cmp.Or(deadline.Err(budget), err)
	}
	return n, nil
}

// readAfter skips the bytes of resp that the caller has had, and reads new ones into p, if any are due.
func (d *download) readAfter(overlap int64, resp *http.Response, p []byte) (n int, err error) {
	if _, err := io.CopyN(io.Discard, resp.Body, overlap); err == io.EOF && framed(resp) {
		return 0, changed("it is shorter than what has been read")
	} else if err != nil {
		return 0, err
	}
	for n == 0 && d.partErr == nil {
		n = d.readPart(p)
	}
	if n == 0 && d.next != d.end {
		return 0, d.partErr
	}
	return n, nil
}

// framed reports whether the end of resp's body can be told from a broken connection.
func framed(resp *http.Response) bool {
	return resp.ProtoMajor > 1 || resp.ContentLength >= 0 || len(resp.TransferEncoding) > 0
}

// askForRest leaves a response that fits in d.x.resp, and returns its span.
func (d *download) askForRest(attempt context.Context) (got span, err error) {
	ctx, cancel := context.WithCancelCause(attempt)
	defer cancel(nil)
	headersCame := func() bool { return true }
	if timeout := d.x.transport.StallTimeout; timeout > 0 {
		headersCame = time.AfterFunc(timeout, func() { cancel(stalled(timeout)) }).Stop
		defer headersCame()
	}
	rejection, err := d.x.fetch(ctx, d.rangeRequest(), func(resp *http.Response) (err error) {
		headersCame()
		if got, err = d.verify(resp); err != nil || got.start == got.end {
			return err
		}
		// Headers alone do not end an outage, so the limits run until the first byte.
		if _, err = io.ReadFull(resp.Body, make([]byte, 1)); err == io.EOF {
			return nil // whether that is too early shows when the body is read
		}
		return err
	})
	switch {
	case err != nil:
		return got, err
	case d.x.resp.StatusCode == http.StatusSwitchingProtocols:
		return got, changed("the server switched protocols")
	}
	return got, rejection
}

// notEOF keeps a failure from passing for the end of the body with a caller
// that asks errors.Is(err, io.EOF). A server's hang-up is such an error.
func notEOF(err error) error {
	if errtree.Is(err, io.EOF) {
		return &rewordedError{fmt.Sprint(err), io.ErrUnexpectedEOF}
	}
	return err
}
