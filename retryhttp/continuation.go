package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/limit"
	"github.com/retry/retry/internal/steer"
)

// resume runs the policy until a continuation has put new bytes into p, or has
// shown that there are none. One run is one outage, however often it connects.
func (d *download) resume(p []byte) (n int, err error) {
	x := &d.x
	defer x.closeResponse()
	policy := *x.policy
	policy.OnRetry, policy.OnSuccess = x.onRetry, nil
	budget, release := budgetTimer(&policy)
	defer release()

	broke := d.partErr != io.EOF // or else the server just sent a shorter range than was asked for
	err = policy.Do(x.req.Context(), func(ctx context.Context) error {
		var err error
		if broke {
			broke, err = false, d.partErr
		} else if n, err = d.continueInto(ctx, budget, p); err == nil {
			return steer.Recovered // or a long download would empty the Throttle
		}
		x.conn.observe(nil, err)
		err = describe(x.req, fmt.Errorf("at byte %d: %w", d.next, notEOF(err)))
		if errtree.Is(err, ErrChanged) || canceledTheOldWay(x.req) {
			return retry.Stop(err)
		}
		return err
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
		return 0, cmp.Or(limit.Err(budget), err)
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

// askForRest leaves an answer that fits in d.x.resp, and returns its span.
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

func (d *download) rangeRequest() *http.Request {
	req := d.x.req.Clone(d.x.req.Context())
	if req.Header == nil {
		req.Header = http.Header{}
	}
	var last string
	if d.end != d.total {
		last = strconv.FormatInt(d.end-1, 10)
	}
	req.Header.Set("Range", fmt.Sprintf("bytes=%d-%s", d.next, last))
	req.Header.Set("If-Range", d.version.ifRange())
	return req
}

// verify returns the span of resp, if that carries on from what has been read.
func (d *download) verify(resp *http.Response) (span, error) {
	switch status := resp.StatusCode; {
	case status == http.StatusRequestedRangeNotSatisfiable:
		return d.verifyEnd(resp)
	case status == http.StatusPreconditionFailed: // of the caller's own If-Match, which held at first
		return span{}, changed("its precondition no longer holds")
	case status >= 400:
		return span{}, statusError(resp)
	case status != http.StatusOK && status != http.StatusPartialContent:
		return span{}, changed(fmt.Sprintf("the server now answers with status %d", status))
	}
	if err := d.version.verify(resp); err != nil {
		return span{}, err
	}
	got, ok := spanOf(resp)
	switch {
	case !ok:
		return got, changed("the server sent no usable Content-Range")
	case got.total != unknown && d.total != unknown && got.total != d.total,
		got.end != unknown && got.end > d.total, got.total < d.next, d.end != unknown && got.total < d.end:
		return got, changed("its length differs")
	case got.start > d.next, got.end <= d.next && got.total != d.next:
		return got, changed(fmt.Sprintf("the server sent bytes %d-%d instead", got.start, got.end-1))
	}
	return got, nil
}

// verifyEnd reads a 416, which is what a body of unknown length gets if it broke after its last byte.
func (d *download) verifyEnd(resp *http.Response) (span, error) {
	got, ok := parseContentRange(resp.Header.Get("Content-Range"))
	if !ok || got.total != d.next || d.end != unknown {
		return got, changed("the server has no such range")
	}
	if etag := resp.Header.Get("ETag"); etag != "" && d.version.etag != "" && etag != d.version.etag {
		return got, changed("its ETag differs")
	}
	return span{d.next, d.next, d.next}, nil
}

// notEOF keeps a failure from passing for the end of the body with a caller
// that asks errors.Is(err, io.EOF). A server's hang-up is such an error.
func notEOF(err error) error {
	if errtree.Is(err, io.EOF) {
		return &rewordedError{fmt.Sprint(err), io.ErrUnexpectedEOF}
	}
	return err
}
