package recognize

import "strings"

var redisTexts = []text{
	{is: "redis: client is closed", class: Permanent},
	{starts: "redis: can't marshal ", class: Permanent},
	{is: "redis: connection pool timeout", class: Overloaded},
	{is: "redis: connection pool exhausted", class: Overloaded},

	{is: "redigo: nil returned", class: Permanent},
	{is: "redigo: get on closed pool", class: Permanent},
	{is: "redigo: connection pool exhausted", class: Overloaded},
}

// redisType knows the server's answers in go-redis, whose many types share one method, in redigo and in rueidis.
func redisType(t errorType) reader {
	if !implements[interface{ RedisError() }](t) &&
		!t.is("github.com/gomodule/redigo/redis", "Error") && !t.is("github.com/redis/rueidis", "RedisError") {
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
	switch msg = strings.TrimPrefix(msg, "ERR "); { // as rueidis has already
	case msg == "redis: nil", msg == "redis nil message", // no such key
		startsWithAny(msg, "invalid password", "AUTH <password> called without",
			"unknown command", "unknown subcommand", "wrong number of arguments", "syntax error",
			"value is not an integer", "value is not a valid float", "hash value is not an integer", "hash value is not a float"):
		return Permanent
	case strings.HasPrefix(msg, "max number of clients"):
		return Overloaded
	case msg == "redis: transaction failed": // a watched key has changed
		return Transient
	}
	return Unknown
}
