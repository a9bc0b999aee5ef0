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
	v := sqlServerVerdict(int(err.(sqlServerError).SQLErrorNumber()))
	// The driver reports the last of several errors. A database that is not open yet is followed by a failed login.
	all := fieldOf(err, "All")
	for i := 0; i < lengthOf(all) && v.Class() == Permanent; i++ {
		if intOf(field(all.Index(i), "Number")) == 4060 {
			return code(Transient)
		}
	}
	return v
}

func sqlServerVerdict(number int) Verdict {
	switch number {
	case 1205, 3960, // a deadlock, a conflict under snapshot isolation
		41301, 41302, 41305, 41325: // conflicts in memory-optimized tables
		return code(Transient).with(notCommitted | Conflict)
	case 1222, // a lock timed out
		4060, 4221, // the database or its replica is not open yet
		40143, 40197, 40540, 40613: // Azure is moving the database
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
