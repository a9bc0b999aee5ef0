package retrybatch

import (
	"context"
	"log/slog"
	"sync"

	"github.com/retry/retry/internal/redact"
)

// connection is an open C that any goroutine may close, any number of times.
type connection[C any] struct {
	value C
	close func() // returns once Job.Close has
}

func (j *Job[C, T]) open(ctx context.Context) (connection[C], error) {
	value, err := j.Open(ctx)
	return connection[C]{value, sync.OnceFunc(func() {
		if j.Close == nil {
			return
		}
		// Closing a broken connection usually fails, and says nothing about any item.
		if err := j.Close(value); err != nil && j.Policy.Logger != nil {
			j.Policy.Logger.DebugContext(ctx, "close failed", slog.Any("error", redact.Error(err)))
		}
	})}, err
}

// watch runs f, and closes the connection if ctx ends meanwhile. It reports
// whether the connection is still open.
func (c connection[C]) watch(ctx context.Context, f func()) (open bool) {
	if ctx.Done() == nil {
		f()
		return true
	}
	stop := context.AfterFunc(ctx, c.close)
	defer func() { open = stop() }()
	f()
	return
}
