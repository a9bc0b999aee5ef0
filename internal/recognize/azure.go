package recognize

import "cmp"

func azureType(t errorType) reader {
	if t.name == "ResponseError" && t.under("github.com/Azure/azure-sdk-for-go/sdk/azcore") {
		return readAzure
	}
	return nil
}

func readAzure(err error, _ Flags) Verdict {
	response := fieldOf(err, "RawResponse")
	statusCode, h := cmp.Or(intOf(fieldOf(err, "StatusCode")), responseStatus(response)), responseHeader(response)
	v := status(rankStatus, statusCode, h)
	if cosmosRetries(statusCode, cmp.Or(h["X-Ms-Substatus"]...)) {
		return v.Over(code(Transient))
	}
	return v.Over(vendorCode(stringOf(fieldOf(err, "ErrorCode")), v.Flags))
}

func cosmosRetries(statusCode int, substatus string) bool {
	switch statusCode {
	case 449: // "retry with": a concurrent write
		return true
	case 403: // the region has changed its role
		return substatus == "3" || substatus == "1008"
	case 404: // the replica lags behind the session
		return substatus == "1002"
	case 410: // the partition has moved
		return substatus != ""
	}
	return false
}
