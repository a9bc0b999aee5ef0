package recognize

import "reflect"

// recognizer is one row of the table.
type recognizer struct {
	scope scope

	// forType returns the reader for errors of a type, or nil. It is asked once for each type.
	forType func(errorType) reader

	// texts are the library's plain errors: those from errors.New, or from fmt.Errorf without %w.
	texts []text
}

// scope says which types a row is asked about.
type scope int

const (
	library  scope = iota // those that no earlier library has taken for its own
	anyType               // all
	unlisted              // those that no library has taken
)

// table is all the built-in knowledge. Of two waits in one error the earlier row's counts.
var table = [...]recognizer{
	{scope: anyType, forType: isMethod}, // these first, so that a panic in another cannot hide an unknown outcome
	{scope: anyType, forType: outcomeUnknownType},
	{scope: anyType, forType: hiddenCauseType},
	{scope: anyType, forType: doNotRetryMethod},
	{scope: anyType, forType: retryAfterMethod},

	{forType: awsType},
	{forType: azureType},
	{forType: connectType},
	{forType: errnoType},
	{forType: googleType, texts: googleTexts},
	{texts: gormTexts},
	{forType: grpcType, texts: grpcTexts},
	{forType: httpType, texts: httpTexts},
	{forType: kafkaType, texts: kafkaTexts},
	{forType: kubernetesType},
	{texts: memcacheTexts},
	{forType: mongoType, texts: mongoTexts},
	{forType: mysqlType, texts: mysqlTexts},
	{forType: natsType, texts: natsTexts},
	{forType: networkType, texts: networkTexts},
	{forType: oauth2Type},
	{forType: parseType},
	{forType: postgresType, texts: postgresTexts},
	{texts: connectRefusals},
	{forType: rabbitMQType},
	{forType: redisType, texts: redisTexts},
	{forType: replyType},
	{texts: sentinels},
	{texts: sqlTexts},
	{forType: sqliteType},
	{forType: sqlServerType},
	{forType: sshType, texts: sshTexts},
	{forType: tlsType, texts: tlsTexts},

	{scope: anyType, forType: timeoutMethod},
	{scope: anyType, forType: sqlStateMethod},

	{scope: unlisted, forType: retryAfterField},
	{scope: unlisted, forType: anyStatus},
	{scope: unlisted, forType: llmType, texts: llmTexts}, // after the status, which it needs
	{scope: unlisted, forType: wellKnownCode},
	{scope: unlisted, forType: grpcStatusMethod},
	{scope: unlisted, forType: grpcStyleCode},
	{scope: unlisted, forType: retryableMethod},
}

// choose goes through the table for a type that has not been seen before.
func choose(t reflect.Type) (readers []reader) {
	described, listed := describe(t), false
	for i := range table {
		row := &table[i]
		if row.forType == nil || listed && row.scope != anyType {
			continue
		}
		if read := row.forType(described); read != nil {
			readers = append(readers, read)
			listed = listed || row.scope == library
		}
	}
	return readers
}

// always returns the reader for a type that says it all.
func always(v Verdict) reader { return func(error, Flags) Verdict { return v } }
