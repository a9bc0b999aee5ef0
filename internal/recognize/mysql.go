package recognize

import (
	"strconv"
	"strings"
)

const (
	mysqlPackage         = "github.com/go-sql-driver/mysql"
	mysqlLockWaitTimeout = 1205
)

func mysqlText(msg string) Class {
	if msg == "invalid connection" { // all that the driver tells of a broken connection
		return Dropped
	}
	number, state, ok := parseMySQL(msg)
	if !ok {
		return Unknown
	}
	switch number {
	case 1040, 1203, 1226: // limits of the server and of one user; the last two share a state with syntax errors
		return Overloaded
	case 1053, 1927: // shutting down, connection killed
		return Dropped
	case mysqlLockWaitTimeout:
		return Transient
	}
	return stateClass(state)
}

// parseMySQL reads "Error 1213 (40001): " or "Error 1040: " at the start of msg.
func parseMySQL(msg string) (number uint64, state string, ok bool) {
	rest, isError := strings.CutPrefix(msg, "Error ")
	head, _, hasText := strings.Cut(rest, ": ")
	if !isError || !hasText {
		return 0, "", false
	}
	digits, state, _ := strings.Cut(head, " (")
	number, err := strconv.ParseUint(digits, 10, 16)
	return number, strings.TrimSuffix(state, ")"), err == nil
}
