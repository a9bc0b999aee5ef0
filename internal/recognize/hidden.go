package recognize

// hiddenCauseType finds the errors that hold their cause where errors.Unwrap does not look.
func hiddenCauseType(t errorType) reader {
	switch {
	case implements[interface{ Unwrap() error }](t), implements[interface{ Unwrap() []error }](t):
	case implements[origErrer](t), t.fieldNamed("Err") != nil:
		return always(Verdict{Flags: HidesCause})
	}
	return nil
}

type origErrer interface{ OrigErr() error }

// HiddenCause returns the cause, or nil, of an error that has the flag HidesCause. A method
// OrigErr is as good as Unwrap. A field Err is not certain: its owner may have left out
// Unwrap because what is in there says nothing about the failure as a whole.
func HiddenCause(err error) (certain bool, cause error) {
	defer ignorePanic()
	e, ok := err.(origErrer)
	if !ok {
		return false, valueOf[error](fieldOf(err, "Err"))
	}
	// AWS lists the failure of each source of credentials so, and one that is permanent says nothing of the others.
	if batch, ok := err.(interface{ OrigErrs() []error }); ok && len(batch.OrigErrs()) > 1 {
		return false, nil
	}
	return true, e.OrigErr()
}

// NeverPermanent returns as much of v as may be taken from a cause that is not certain.
func (v Verdict) NeverPermanent() Verdict {
	if class := v.Class(); class != Unknown && class < Canceled {
		return v
	}
	return Verdict{RetryAfter: v.RetryAfter, Flags: v.Flags & (OutcomeUnknown | DoNotRetry)}
}
