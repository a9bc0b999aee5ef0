package recipes

import (
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// forgetAfter is far longer than a call, so that no host has two Throttles in use.
const forgetAfter = time.Hour

// PerHost is an http.RoundTripper that retries with a Throttle for each host.
// Make one, and share it.
type PerHost struct {
	Base   http.RoundTripper // nil means http.DefaultTransport
	Policy retry.Policy      // its Throttle is replaced; give it no Pacer, which all hosts would share

	mu    sync.Mutex
	hosts map[string]*host
	swept time.Time
}

type host struct {
	throttle *retry.Throttle
	used     time.Time
}

// RoundTrip implements http.RoundTripper.
func (p *PerHost) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := retryhttp.Transport{Base: p.Base, Policy: p.Policy}
	transport.Policy.Throttle = p.throttleFor(strings.ToLower(req.URL.Host))
	return transport.RoundTrip(req)
}

// Hosts returns how many hosts have a Throttle. It is for gauges.
func (p *PerHost) Hosts() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.hosts)
}

func (p *PerHost) throttleFor(name string) *retry.Throttle {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hosts == nil {
		p.hosts = map[string]*host{}
	}
	now := time.Now()
	if now.Sub(p.swept) >= forgetAfter {
		maps.DeleteFunc(p.hosts, func(_ string, h *host) bool { return now.Sub(h.used) >= forgetAfter })
		p.swept = now
	}
	h := p.hosts[name]
	if h == nil {
		h = &host{throttle: retry.NewThrottle(10, 0.1)}
		p.hosts[name] = h
	}
	h.used = now
	return h.throttle
}
