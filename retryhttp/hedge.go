package retryhttp

import (
	"context"
	"net/http"
	"sync"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
)

// hedges reports whether Hedger applies to req.
func (t *Transport) hedges(req *http.Request) bool {
	return t.Hedger != nil && (isGet(req) || req.Method == http.MethodHead) && plainRead(req)
}

// failedStatus is a copy's response that the policy would retry. It has no class
// of its own, so it always waits for the other copy.
type failedStatus struct{ resp *http.Response }

func (failedStatus) Error() string { return "a status that would be retried" }

// sendHedged races up to two copies of req to their headers, and closes the loser's response.
func sendHedged(t *Transport, policy *retry.Policy, req *http.Request) (winner *http.Response, err error) {
	var mu sync.Mutex
	var responses []*http.Response
	defer func() { // also after a panic
		for _, resp := range responses {
			if resp != winner {
				resp.Body.Close()
			}
		}
	}()

	winner, err = retryhedge.Do(req.Context(), t.Hedger, func(race context.Context) (*http.Response, error) {
		tie, own := newTether(race, req)
		own.Header = req.Header.Clone() // Base should not write to it, but some do
		resp, err := tie.untie(roundTrip(t.base(), own))
		if err != nil {
			return nil, err
		}
		mu.Lock()
		responses = append(responses, resp)
		mu.Unlock()
		if resp.StatusCode >= 400 && policy.ClassOf(describe(req, statusError(resp))) != retry.ClassPermanent {
			return nil, failedStatus{resp}
		}
		return resp, nil
	})
	if failed, ok := err.(failedStatus); ok {
		return failed.resp, nil
	}
	return winner, err
}
