package recognize

import (
	"math"
	"reflect"
	"strconv"
	"time"
)

// awsType knows aws-sdk-go-v2, which puts the status and the code on different links of a chain.
func awsType(t errorType) reader {
	if !t.under("github.com/aws/aws-sdk-go-v2") && !t.under("github.com/aws/smithy-go") {
		return nil
	}
	switch {
	case t.name == "ResponseError":
		return readAWSResponse
	case t.name == "InvalidParamsError":
		return always(cause(Permanent))
	case t.name == "retryableClockSkewError": // the client has learnt the offset, and signs the next request with it
		return always(code(Transient))
	case t.name == "TransactionCanceledException":
		return readCancellationReasons
	case implements[errorCoder](t):
		return readAWSCode
	}
	return nil
}

func readAWSResponse(err error, _ Flags) Verdict {
	response := fieldOf(err, "Response")
	h := responseHeader(response)
	v := status(rankStatus, responseStatus(response), h)
	for _, value := range h["X-Amz-Retry-After"] {
		if ms, err := strconv.ParseInt(value, 10, 64); err == nil && ms > 0 {
			v.Hint = max(v.Hint, time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond)))*time.Millisecond)
		}
	}
	return v
}

func readAWSCode(err error, _ Flags) Verdict {
	switch name := err.(errorCoder).ErrorCode(); name {
	case "TransactionConflictException", "ConditionalRequestConflict", "OperationAborted",
		"ExpiredToken", "InvalidToken": // the SDK retries these too, as credentials are renewed
		return code(Transient)
	case "ExpiredTokenException":
		// With a type of its own it is about a token in the request, and not about the credentials.
		if describe(reflect.TypeOf(err)).name == "GenericAPIError" {
			return code(Transient)
		}
		return Verdict{}
	case "ConditionalCheckFailedException", "AccessDeniedException", "AccessDenied", "ValidationException":
		return ranked(rankStatus, Permanent) // no higher, as clock skew can hide behind a denial
	default:
		return code(awsCommonClass(name))
	}
}

// awsCommonClass knows the codes for throttling and for a timeout, as the SDK's own retryer lists them.
func awsCommonClass(name string) Class {
	switch name {
	case "Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestThrottledException",
		"TooManyRequestsException", "ProvisionedThroughputExceededException", "TransactionInProgressException",
		"RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceededException", "SlowDown",
		"PriorRequestNotComplete", "EC2ThrottledException":
		return Overloaded
	case "RequestTimeout", "RequestTimeoutException":
		return Transient
	}
	return Unknown
}

// readCancellationReasons judges a DynamoDB transaction, which gives a reason for each of its items.
func readCancellationReasons(err error, _ Flags) Verdict {
	var class Class
	reasons := fieldOf(err, "CancellationReasons")
	for i := range lengthOf(reasons) {
		switch reason := valueOf[*string](field(reasons.Index(i), "Code")); {
		case reason == nil, *reason == "None":
		case *reason == "TransactionConflict":
			class = max(class, Transient)
		case *reason == "ThrottlingError", *reason == "ProvisionedThroughputExceeded":
			class = max(class, Overloaded)
		default:
			return Verdict{} // the status decides
		}
	}
	return code(class)
}
