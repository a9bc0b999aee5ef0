package retryhttp

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
)

// Pushback wraps a server's handler so that, in a chain of services, only the one
// nearest a fault retries. Otherwise three services with 5 attempts each put 125 on the last.
//
// If a retry loop gives up under the request's context, and next then responds with a
// 5xx or 429, Pushback adds "X-Should-Retry: false", unless next has set that header. See
// https://github.com/retry/retry/blob/main/docs/overload.md#between-services.
//
// A loop does not count if it says nothing about the next service's health: it was
// cancelled or shut down, met a permanent error such as a cache miss, ended on a poll,
// or made one attempt and met no Retry-After or Throttle. An unknown outcome counts
// unless the loop was cancelled or shut down.
//
// The ResponseWriter that next gets keeps Flush and Hijack, and works with http.ResponseController.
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

// noteGiveUp records if a caller's retries would only repeat what e's loop has done.
func (p *pushbackWriter) noteGiveUp(e *retry.Error) {
	switch f := inspect.Of(e); {
	case e.Reason == retry.ReasonCanceled, e.Reason == retry.ReasonShutdown:
	case !f.OutcomeUnknown && (e.Reason == retry.ReasonPermanent || errtree.Is(e.Err, retry.ErrNotReady)):
	case f.OutcomeUnknown, e.Attempts > 1, f.RetryAfter > 0, e.Reason == retry.ReasonThrottled:
		p.gaveUp.Store(true)
	}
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
