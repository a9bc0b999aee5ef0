package recognize

import (
	"strconv"
	"strings"
)

// mysqlTexts are from go-sql-driver/mysql.
var mysqlTexts = []text{
	{starts: "Error ", read: readMySQL},
	{is: "invalid connection", class: Dropped}, // all that the driver tells of a broken connection
	{starts: "packet for query is too large", class: Permanent},
}

func mysqlType(t errorType) reader {
	if t.pkg == "github.com/go-sql-driver/mysql" {
		return byText(mysqlTexts)
	}
	return nil
}

// readMySQL reads "Error 1213 (40001): " or "Error 1040: " at the start of msg.
func readMySQL(err error, msg string, _ Flags) Verdict {
	head, words, hasWords := strings.Cut(strings.TrimPrefix(msg, "Error "), ": ")
	digits, state, _ := strings.Cut(head, " (")
	number, notANumber := strconv.ParseUint(digits, 10, 16)
	if !hasWords || notANumber != nil {
		return Verdict{}
	}
	if state != "" {
		return mysqlVerdict(number, strings.TrimSuffix(state, ")"), words)
	}
	v := mysqlVerdict(number, mysqlState(number), words)
	// As mere text the form is anybody's: Windows and Cloudflare number their errors from 1000 too.
	if v.Class() == Permanent && PlainText(err) != "" && !startsWithAny(words, "Duplicate entry ", "Access denied for user ",
		"You have an error in your SQL", "Table '", "Column '", "Field '", "Unknown column ", "Unknown database ",
		"Cannot add or update a ", "Cannot delete or update a ", "Data t", "Out of range value ", "Incorrect ", "Check constraint ") {
		return Verdict{}
	}
	return v
}

func mysqlVerdict(number uint64, state, words string) Verdict {
	switch {
	case mysqlConflict(number):
		return code(Transient).with(notCommitted | Conflict)
	case number == 1047: // a Galera node that is not ready; older ones say "Unknown command"
		return code(Transient).with(commitInDoubt | badConnection)
	case number == 1836, number == 1290 && (strings.Contains(words, "read-only") || strings.Contains(words, "read_only")):
		return code(Transient).with(notCommitted | readOnly | badConnection)
	case number == 1305 && strings.HasPrefix(words, "SAVEPOINT "): // a deadlock takes the savepoints with it
		return ranked(rankFollowUp, Permanent).with(stateFlags(state))
	case number == 4031 && strings.HasPrefix(words, "The client was disconnected"): // MariaDB has another 4031
		return code(Dropped).with(commitInDoubt)
	case (number == 4037 || number == 4038 || number == 4042) && strings.Contains(words, "JSON"): // MariaDB's; others use these numbers too
		return code(Permanent).with(stateFlags(state))
	case number == 1644 && stateClass(state) == Unknown: // a SIGNAL, as from a trigger
		return code(Permanent).with(stateFlags(state))
	}
	if class := mysqlClass(number); class != Unknown {
		return code(class).with(stateFlags(state))
	}
	return stateVerdict(state)
}

// mysqlState stands in for the state that drivers before 1.7, and some proxies, leave out.
func mysqlState(number uint64) string {
	switch number {
	case 1213:
		return "40001"
	case 1792:
		return "25006"
	case 1644:
		return "45000"
	case 1022, 1048, 1052, 1062, 1169, 1216, 1217, 1451, 1452, 1586, 1761, 1762, 1859:
		return "23000"
	case 1138, 1263, 1264, 1292, 1365, 1367, 1406, 1416, 1441, 1690:
		return "22000"
	case 1044, 1045, 1046, 1049, 1050, 1051, 1091, 1102, 1103, 1109, 1110, 1115, 1118, 1136, 1166, 1170, 1171, 1172, 1176,
		1222, 1227, 1231, 1232, 1235, 1241, 1242, 1247, 1248, 1253, 1286, 1304, 1305, 1318, 1370, 1582, 1630, 1698, 1701, 1845, 1846:
		return "42000" // or another class that is permanent
	}
	if 1054 <= number && number <= 1075 || 1139 <= number && number <= 1149 {
		return "42000"
	}
	return ""
}

// mysqlConflict knows the ways to lose against another transaction that have no state to say so.
func mysqlConflict(number uint64) bool {
	switch number {
	case 1205, 3572, // a lock timed out, or NOWAIT
		1020,                         // MariaDB: the row has changed since the snapshot
		3101,                         // group replication refused the commit
		8002, 8005, 8022, 8028, 9007: // TiDB: a write conflict, or a change of the schema
		return true
	}
	return false
}

// mysqlClass knows the numbers whose state says too little or misleads, in MySQL
// and MariaDB. From 3060 up the two number their errors apart.
func mysqlClass(number uint64) Class {
	switch number {
	case 1040, 1203, 1226, 1461, 1637: // limits of the server and of one user; some share a state with syntax errors
		return Overloaded
	case 1053, 1927: // shutting down, connection killed
		return Dropped
	case 1412, 1615, 3058: // the table has changed under a statement; a deadlock of named locks
		return Transient

	case 1261, 1262, 1265, 1300, 1364, 1366, 1369, 1411, 1423, 1470, 1525, 1526, 1977, // bad data
		1153, 1390, // too large a statement
		1007, 1008, 1093, 1111, 1116, 1117, 1175, 1191, 1193, 1210, 1215, 1221, 1267, 1270, 1271, 1273, // a bad statement
		1288, 1298, 1347, 1348, 1356, 1396, 1442, 1449, 1471, 1553, 1819, 1821, 1822, 1824, 1826, 1828, 1829, 1830, 3008,
		1130, 1251, 1820, 1862: // a refused login
		return Permanent
	case 3819, 3105, 3636, 3730, 3780, 3854, 3903, 3904, 3907, 3934, // MySQL: bad data or a bad statement
		3140, 3141, 3143, 3144, 3146, 3149, 3150, 3151, 3156, 3157, 3158, // JSON
		3685, 3688, 3689, 3691, 3692, 3693, 3696, 3697, // a regular expression
		3118, 3159: // a locked account; TLS is required
		return Permanent
	case 1901, 1906, 4078, 4079, 4084, 4099, 4151: // the same kinds in MariaDB
		return Permanent
	}
	return Unknown
}
