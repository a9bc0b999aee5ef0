package recognize

var redisTexts = []text{
	{is: "redis: client is closed", class: Permanent},
	{is: "redis: connection pool timeout", class: Overloaded},
	{is: "redis: connection pool exhausted", class: Overloaded},
}

// redisType knows go-redis, whose many types for a server's answer share one method.
func redisType(t errorType) reader {
	if !implements[interface{ RedisError() }](t) {
		return nil
	}
	return func(err error, _ Flags) Verdict { return code(redisClass(err.Error())) }
}

func redisClass(msg string) Class {
	switch firstWord(msg) { // whole: BUSY passes, and BUSYGROUP does not
	case "WRONGPASS", "NOAUTH", "NOPERM", "WRONGTYPE", "BUSYGROUP", "BUSYKEY", "CROSSSLOT":
		return Permanent
	case "OOM":
		return Overloaded
	case "LOADING", "READONLY", "BUSY", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS":
		return Transient
	}
	switch {
	case msg == "redis: nil", // no such key
		startsWithAny(msg, "ERR invalid password", "ERR AUTH <password> called without"):
		return Permanent
	case startsWithAny(msg, "ERR max number of clients"):
		return Overloaded
	case msg == "redis: transaction failed": // a watched key has changed
		return Transient
	}
	return Unknown
}
