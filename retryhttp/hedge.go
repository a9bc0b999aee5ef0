package retryhttp

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/retryafter"
	"github.com/retry/retry/retryhedge"
)

// hedges reports whether Hedger applies to req.
func (t *Transport) hedges(req *http.Request) bool {
	return t.Hedger != nil && (isGet(req) || req.Method == http.MethodHead) && plainRead(req)
}

// failedStatus is a copy's response that the policy would retry. It has no class
// of its own, so it always waits for the other copy.
type failedStatus struct {
	resp *http.Response
	wait time.Duration
}

func (f failedStatus) Error() string             { return statusError(f.resp).Error() }
func (f failedStatus) RetryAfter() time.Duration { return f.wait }

// sendHedged races up to two copies of req to their headers, and closes the loser's response.
func sendHedged(t *Transport, policy *retry.Policy, req *http.Request) (winner *http.Response, err error) {
	var mu sync.Mutex
	var responses []*http.Response
	var failures []failedStatus
	defer func() { // also after a panic
		for _, resp := range responses {
			if resp != winner {
				resp.Body.Close()
			}
		}
	}()

	winner, err = retryhedge.Do(req.Context(), t.Hedger, func(race context.Context) (*http.Response, error) {
		detached, own := detach(race, req)
		own.Header = req.Header.Clone() // Base should not write to it, but some do
		resp, err := roundTrip(t.base(), own)
		if cause := detached.release(resp); cause != nil && errtree.Is(err, context.Canceled) {
			return nil, cause
		} else if err != nil {
			return nil, err
		}
		mu.Lock()
		responses = append(responses, resp)
		mu.Unlock()
		if resp.StatusCode < 400 || policy.ClassOf(describe(req, statusError(resp))) == retry.ClassPermanent {
			return resp, nil
		}
		failed := failedStatus{resp, retryafter.Read(resp.Header, time.Now).Wait}
		mu.Lock()
		failures = append(failures, failed)
		mu.Unlock()
		return nil, failed
	})
	if err == nil {
		return winner, nil
	}
	if earlier, ok := err.(failedStatus); ok {
		return earlier.resp, nil
	}
	// Do has passed on the longer Retry-After, and the response must be the one that asked for it.
	wait, asked := retry.RetryAfter(err)
	for _, failed := range failures {
		if asked && failed.wait == wait {
			return failed.resp, nil
		}
	}
	return nil, err
}
