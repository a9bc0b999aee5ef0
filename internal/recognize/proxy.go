package recognize

import "strings"

// connectRefusals knows a proxy's answer to CONNECT, of which net/http keeps only
// the reason phrase. Anybody's error might read "Forbidden", so all but the
// first count only beneath an error that says that an HTTP request failed.
var connectRefusals = func() []text {
	texts := spellings("Proxy Authentication Required", text{class: Permanent, flags: neverSent | Transport})
	for _, refusal := range [...]struct {
		phrase string
		status int
	}{
		{"Bad Request", 400}, {"Unauthorized", 401}, {"Forbidden", 403}, {"Not Found", 404},
		{"Method Not Allowed", 405}, {"Not Allowed", 405}, {"Request Timeout", 408}, {"Too Many Requests", 429},
		{"Internal Server Error", 500}, {"Not Implemented", 501}, {"Bad Gateway", 502},
		{"Service Unavailable", 503}, {"Service Temporarily Unavailable", 503},
		{"Gateway Timeout", 504}, {"Gateway Time-out", 504}, {"Network Authentication Required", 511},
	} {
		texts = append(texts, spellings(refusal.phrase, text{read: func(_ error, _ string, above Flags) Verdict {
			if above&httpRequest == 0 {
				return Verdict{}
			}
			return status(rankStatus, refusal.status, nil).with(Transport)
		}})...)
	}
	return texts
}()

// spellings returns t for the phrase as the RFC spells it, and in the other
// letter cases that proxies use.
func spellings(phrase string, t text) (texts []text) {
	lower := strings.ToLower(phrase)
	for _, t.is = range [...]string{phrase, phrase[:1] + lower[1:], lower, strings.ToUpper(phrase)} {
		texts = append(texts, t)
	}
	return texts
}
