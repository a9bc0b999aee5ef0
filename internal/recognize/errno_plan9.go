package recognize

// Plan 9 has no error numbers.
func errnoClass(error) Class { return Unknown }
