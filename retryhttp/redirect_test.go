package retryhttp_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestPostIsNotRepeatedWhenItsRedirectFails(t *testing.T) {
	seeOther := func(location string) http.HandlerFunc { return reply(303, "Location", location) }
	onBothProtocols(t, func(t *testing.T, p protocol) {
		for name, tt := range map[string]struct {
			handlers []http.HandlerFunc
			text     string
			requests int32
		}{
			"a bad Location":    {[]http.HandlerFunc{seeOther("http://[bad")}, "cannot be parsed", 1},
			"a later bad one":   {[]http.HandlerFunc{seeOther("/next"), reply(307, "Location", "/%zz")}, "cannot be parsed", 2},
			"an unknown scheme": {[]http.HandlerFunc{seeOther("gopher://127.0.0.1/")}, "unsupported protocol", 1},
			"a circle":          {[]http.HandlerFunc{seeOther("/again")}, "stopped after 10 redirects", 10},
		} {
			s := p.serve(t, tt.handlers...)
			s.client = retryhttp.NewClient(retry.Policy{})
			s.client.Transport = s.transport
			err := s.insideDo(t, func() *http.Request { return s.request(t, http.MethodPost, nil) })
			require.ErrorIs(t, err, retry.ErrOutcomeUnknown, name)
			require.ErrorContains(t, err, tt.text)
			assert.Equal(t, tt.requests, s.requests.Load(), name)

			s.requests.Store(0)
			_, err = s.do(s.request(t, http.MethodGet, nil))
			assert.True(t, err != nil && !errors.Is(err, retry.ErrOutcomeUnknown), "a GET: %v", err)
		}
	})
}
