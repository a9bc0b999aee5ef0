package integration_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retryhttp"
)

const limitReqWorkers = 100

// startLimitReq starts an nginx that allows rate requests a second, and ten at once.
func startLimitReq(t testing.TB, rate int) *servers.Nginx {
	return servers.StartNginx(t, fmt.Sprintf("limit_req_zone $server_port zone=all:1m rate=%dr/s;", rate), `location / {
		limit_req zone=all burst=10 nodelay;
		limit_req_status 429;
		limit_req_log_level info;
		empty_gif;
	}`)
}

// workThrough has the workers make so many calls between them, each to a path of
// its own. It returns how many were lost, and nginx's log.
func workThrough(nginx *servers.Nginx, p retry.Policy, calls int) (lost int64, log []servers.Request) {
	base := &http.Transport{MaxIdleConnsPerHost: limitReqWorkers}
	defer base.CloseIdleConnections()
	client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: p}}
	var next, failed atomic.Int64
	var workers sync.WaitGroup
	for range limitReqWorkers {
		workers.Go(func() {
			for i := next.Add(1); i <= int64(calls); i = next.Add(1) {
				resp, err := client.Head(fmt.Sprintf("http://%s/%d", nginx.Addr, i))
				if err == nil {
					resp.Body.Close()
				}
				if err != nil || resp.StatusCode != http.StatusOK {
					failed.Add(1)
				}
			}
		})
	}
	workers.Wait()
	nginx.Stop()
	return failed.Load(), nginx.Requests()
}

func TestLimitReqOfNginxTurnsAPacerOnAndNoCallIsLost(t *testing.T) {
	t.Parallel()
	const calls = 300
	p := brisk()
	p.Pacer = retry.NewPacer()
	var turnedOn atomic.Bool
	p.Rand = func() float64 { // asked after each refusal
		turnedOn.CompareAndSwap(false, p.Pacer.Rate() > 0)
		return 0.5
	}

	lost, log := workThrough(startLimitReq(t, 100), p, calls)

	assert.Zero(t, lost)
	accepted := map[string]int{}
	for _, r := range log {
		if r.Status == http.StatusOK {
			accepted[r.URI]++
		}
	}
	assert.Len(t, accepted, calls)
	// A machine too busy to exceed the limit meets few refusals, and needs no Pacer.
	if refused := len(log) - calls; refused > calls {
		assert.True(t, turnedOn.Load(), "after %d refusals", refused)
	}
}

// BenchmarkLimitReq prints how much of nginx's limit of 100 a second is used, over about a minute.
//
//	go test -C integration -run '^$' -bench LimitReq
func BenchmarkLimitReq(b *testing.B) {
	const rate, calls = 100, 6000
	for _, pacer := range []bool{false, true} {
		b.Run(fmt.Sprint("pacer=", pacer), func(b *testing.B) {
			for b.Loop() {
				var p retry.Policy
				if pacer {
					p.Pacer = retry.NewPacer()
				}
				lost, log := workThrough(startLimitReq(b, rate), p, calls)

				log = log[:len(log)*9/10] // towards the end too few calls are left to use the quota
				took := log[len(log)-1].At.Sub(log[0].At)
				settled := slices.IndexFunc(log, func(r servers.Request) bool { return r.At.Sub(log[0].At) >= 5*time.Second })
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(100*float64(len(log))*(1-refusedShare(log))/(rate*took.Seconds()), "%-used")
				b.ReportMetric(100*refusedShare(log), "%-refused")
				b.ReportMetric(100*refusedShare(log[settled:]), "%-refused-after-5s")
				b.ReportMetric(float64(lost), "calls-lost")
			}
		})
	}
}

func refusedShare(log []servers.Request) float64 {
	refused := 0
	for _, r := range log {
		if r.Status == http.StatusTooManyRequests {
			refused++
		}
	}
	return float64(refused) / float64(len(log))
}
