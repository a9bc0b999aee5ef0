package retryhttp

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
)

// Pushback wraps a server's handler so that, in a chain of services, only the one
// nearest a fault retries. Without it, three services that each make 5 attempts
// put 125 on the last.
//
// If a retry loop gives up under the request's context, and next then answers
// with a 5xx or 429, Pushback adds the header "X-Should-Retry: false", unless
// next has set that header itself. This module reads it as a hint of 5 minutes:
// a caller on a request path gives up at once, and its own Pushback passes the
// word on, while a policy whose MaxRetryAfter allows that wait comes back later.
//
// Some loops say nothing about the next service's health, and do not count: one
// that was cancelled, one that met a permanent error such as a cache miss, and
// one that made a single attempt and met no hint or Throttle. An unknown outcome
// counts unless the loop was cancelled.
//
// The ResponseWriter that next gets keeps Flush and Hijack, and works with
// http.ResponseController.
func Pushback(next http.Handler) http.Handler { return pushbackHandler{next} }

type pushbackHandler struct{ next http.Handler }

func (h pushbackHandler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	p := &pushbackWriter{ResponseWriter: w}
	p.req = *req.WithContext(retry.WithGiveUpHook(req.Context(), p.noteGiveUp))
	defer p.passBack(req)
	if _, ok := w.(http.Hijacker); ok {
		h.next.ServeHTTP(hijackableWriter{p}, &p.req)
	} else {
		h.next.ServeHTTP(p, &p.req)
	}
}

// pushbackWriter is the state of one request to Pushback.
type pushbackWriter struct {
	http.ResponseWriter
	req    http.Request // here to save an allocation
	gaveUp atomic.Bool
}

func (p *pushbackWriter) noteGiveUp(e *retry.Error) {
	if retriesAreFutile(e) {
		p.gaveUp.Store(true)
	}
}

// retriesAreFutile reports whether a caller's retries would only repeat what e's loop has done.
func retriesAreFutile(e *retry.Error) bool {
	switch {
	case e.Reason == retry.ReasonCanceled, e.Reason == retry.ReasonShutdown:
		return false
	case errtree.Is(e, retry.ErrOutcomeUnknown):
		return true
	case e.Reason == retry.ReasonPermanent, errtree.Is(e, retry.ErrNotReady):
		return false
	}
	_, hinted := retry.RetryAfter(e)
	return e.Attempts > 1 || hinted || e.Reason == retry.ReasonThrottled
}

// passBack does for the server's own request what the handler did to its copy.
func (p *pushbackWriter) passBack(original *http.Request) {
	if p.req.Pattern != original.Pattern {
		original.Pattern = p.req.Pattern // a ServeMux sets it in place, and telemetry reads it afterwards
	}
	// The server would remove a form's temporary files, but looks only in its own request.
	if form := p.req.MultipartForm; form != nil && form != original.MultipartForm {
		_ = form.RemoveAll()
	}
}

func (p *pushbackWriter) WriteHeader(status int) {
	if (status >= 500 || status == http.StatusTooManyRequests) && p.gaveUp.Load() {
		if _, set := p.Header()["X-Should-Retry"]; !set {
			p.Header().Set("X-Should-Retry", "false")
		}
	}
	p.ResponseWriter.WriteHeader(status)
}

// Unwrap serves http.ResponseController.
func (p *pushbackWriter) Unwrap() http.ResponseWriter { return p.ResponseWriter }

func (p *pushbackWriter) Flush() { _ = p.FlushError() }

// FlushError is what http.ResponseController prefers to Flush.
func (p *pushbackWriter) FlushError() error {
	return http.NewResponseController(p.ResponseWriter).Flush()
}

// ReadFrom lets the kernel send a file by itself, as it does without Pushback.
func (p *pushbackWriter) ReadFrom(r io.Reader) (int64, error) { return io.Copy(p.ResponseWriter, r) }

// WriteString spares io.WriteString a copy.
func (p *pushbackWriter) WriteString(s string) (int, error) {
	return io.WriteString(p.ResponseWriter, s)
}

// CloseNotify is deprecated, but some frameworks assert it unchecked when they stream.
func (p *pushbackWriter) CloseNotify() <-chan bool {
	if notifier, ok := p.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// hijackableWriter is a type apart because handlers ask for Hijack to learn whether they can upgrade.
type hijackableWriter struct{ *pushbackWriter }

func (w hijackableWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
