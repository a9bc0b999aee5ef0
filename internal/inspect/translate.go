package inspect

import (
	"fmt"

	"github.com/retry/retry/internal/errtree"
)

// Translate returns err as a policy's Translate, which may be nil, leaves it.
func Translate(with func(error) error, err error) error {
	if with == nil {
		return err
	}
	return keepEnds(err, with(err))
}

// keepEnds puts back on a translation whatever would have ended a loop in the original.
func keepEnds(original, translated error) error {
	if errtree.IsNil(translated) {
		return original
	}
	was, is := Of(original), Of(translated)
	if was.OutcomeUnknown && !is.OutcomeUnknown {
		translated = fmt.Errorf("%w: %w", ErrOutcomeUnknown, translated)
	}
	if was.Mark == Permanent && !is.NeverAgain() && (is.Mark != Permanent || is.Deferred != was.Deferred) {
		translated = Mark{Class: Permanent, deferred: was.Deferred}.On(translated)
	}
	if was.Stop && !is.Stop {
		translated = Mark{Stop: true}.On(translated)
	}
	return translated
}
