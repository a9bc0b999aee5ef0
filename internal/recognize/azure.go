package recognize

import "cmp"

func azureType(t errorType) reader {
	if t.name != "ResponseError" || !t.under("github.com/Azure/azure-sdk-for-go/sdk/azcore") {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		response := fieldOf(err, "RawResponse")
		return status(rankStatus, cmp.Or(intOf(fieldOf(err, "StatusCode")), responseStatus(response)), responseHeader(response))
	}
}
