package recognize

// Plan 9 has no error numbers.
func errnoType(errorType) reader { return nil }
