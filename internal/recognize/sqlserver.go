package recognize

type sqlServerError interface{ SQLErrorNumber() int32 }

// sqlServerType knows go-mssqldb, which reports no SQLSTATE.
func sqlServerType(t errorType) reader {
	if implements[sqlServerError](t) {
		return readSQLServer
	}
	return nil
}

func readSQLServer(err error, _ Flags) Verdict {
	switch err.(sqlServerError).SQLErrorNumber() {
	case 1205, 3960, // a deadlock, a conflict under snapshot isolation
		41301, 41302, 41305, 41325: // conflicts in memory-optimized tables
		return code(Transient).with(notCommitted)
	case 1222, // a lock timed out
		40197, 40613: // Azure is moving the database
		return code(Transient)
	case 40501, 10928, 10929, 49918, 49919, 49920: // Azure's limits
		return code(Overloaded)
	case 515, 547, 2601, 2627, // constraints
		245, 2628, 8114, 8115, 8134, 8152, // bad data
		102, 156, 207, 208, 2812, // a bad statement
		229, 18456: // denied, a failed login
		return code(Permanent)
	}
	return Verdict{}
}
