package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// direct calls a handler with no socket between, which virtual time needs.
type direct struct{ http.Handler }

func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, req)
	return w.Result(), nil
}

func TestPacerGetsAsMuchDoneWithFewRefusals(t *testing.T) {
	const seconds = 30
	var out strings.Builder
	synctest.Test(t, func(*testing.T) {
		api := newAPI(limit)
		compare(&out, api, "http://api.test/", direct{api}, seconds)
	})

	type totals struct{ rows, accepted, refused, lost int }
	sum := func(report string) (all totals) {
		for line := range strings.Lines(report) {
			var second, accepted, refused, lost int
			if _, err := fmt.Sscan(line, &second, &accepted, &refused, &lost); err == nil {
				all = totals{all.rows + 1, all.accepted + accepted, all.refused + refused, all.lost + lost}
			}
		}
		require.Equal(t, seconds, all.rows, report)
		return all
	}
	first, second, _ := strings.Cut(out.String(), "With a Pacer")
	plain, paced := sum(first), sum(second)
	assert.InEpsilon(t, plain.accepted, paced.accepted, 0.1)
	assert.Less(t, paced.refused, plain.refused/4)
	assert.Zero(t, paced.lost)
}
