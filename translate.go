package retry

import (
	"fmt"

	"github.com/retry/retry/internal/errtree"
)

// translate returns the failure as the policy's Translate leaves it.
func (p *Policy) translate(err error) error {
	if p.Translate == nil {
		return err
	}
	return keepEnds(err, p.Translate(err))
}

// keepEnds puts back on a translation whatever would have ended a loop in the original.
func keepEnds(original, translated error) error {
	if errtree.IsNil(translated) {
		return original
	}
	was, is := inspect(original, nil), inspect(translated, nil)
	if was.outcomeUnknown && !is.outcomeUnknown {
		translated = fmt.Errorf("%w: %w", ErrOutcomeUnknown, translated)
	}
	if was.mark == ClassPermanent && is.mark != ClassPermanent {
		translated = Permanent(translated)
	}
	if was.stop && !is.stop {
		translated = Stop(translated)
	}
	return translated
}
