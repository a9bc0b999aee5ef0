package recognize

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// awsV1Error is version 1's awserr.Error, which its forks for other clouds share.
type awsV1Error interface {
	Code() string
	Message() string
	OrigErr() error
}

// awsType knows both major versions. Version 2 puts the status and the code on different links of a chain.
func awsType(t errorType) reader {
	v1 := implements[awsV1Error](t)
	switch {
	case !v1 && !t.under("github.com/aws/aws-sdk-go-v2") && !t.under("github.com/aws/smithy-go"):
		return nil
	case t.name == "InvalidParamsError", t.name == "ErrInvalidParams":
		return always(cause(Permanent))
	case v1:
		return readAWSV1
	case t.name == "ResponseError":
		return readAWSResponse
	case t.name == "retryableClockSkewError": // the client has learnt the offset, and signs the next request with it
		return always(code(Transient))
	case implements[errorCoder](t):
		return readAWSV2Code
	}
	return nil
}

func readAWSResponse(err error, _ Flags) Verdict {
	response := fieldOf(err, "Response")
	h := responseHeader(response)
	v := status(rankStatus, responseStatus(response), h)
	for _, value := range h["X-Amz-Retry-After"] {
		if ms, err := strconv.ParseInt(value, 10, 64); err == nil && ms > 0 {
			v.RetryAfter = max(v.RetryAfter, time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond)))*time.Millisecond)
		}
	}
	return v
}

func readAWSV2Code(err error, above Flags) Verdict {
	return awsCode(err, err.(errorCoder).ErrorCode(), above)
}

func readAWSV1(err error, above Flags) (v Verdict) {
	if e, ok := err.(statusCoder); ok {
		v = status(rankStatus, e.StatusCode(), nil)
	}
	return v.Over(awsCode(err, err.(awsV1Error).Code(), above|v.Flags)).Over(readRetryable(err, above))
}

// awsCode knows what the SDKs for Go and for Python retry, in general or for one service.
func awsCode(err error, name string, above Flags) Verdict {
	switch name {
	case "TransactionConflictException", "ReplicatedWriteConflictException", "RoleModified", "StaleTag",
		"InsufficientCapacityException", "ModelStreamErrorException",
		"ExpiredToken", "InvalidToken", // credentials are renewed
		"RequestExpired",       // so is a signature
		"InvalidIdentityToken": // STS could not fetch the provider's keys
		return code(Transient)
	case "ExpiredTokenException":
		// With a type of its own it is about a token in the request, and not about the credentials.
		if describe(reflect.TypeOf(err)).name != name {
			return code(Transient)
		}
	case "TransactionCanceledException":
		return readCancellationReasons(err)
	case "ConditionalCheckFailedException", "AccessDeniedException", "AccessDenied", "ValidationException":
		return ranked(rankStatus, Permanent) // no higher, as clock skew can hide behind a denial
	}
	if class := awsCommonClass(name); class != Unknown {
		return limitIfOverloaded(rankCode, class)
	}
	return vendorCode(name, above)
}

// awsCommonClass knows the codes that mean the same whoever sends them.
func awsCommonClass(name string) Class {
	switch name {
	case "TooManyRequests", "TooManyRequestsException", "ProvisionedThroughputExceededException", "TransactionInProgressException",
		"RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceededException", "SlowDown", "PriorRequestNotComplete":
		return Overloaded
	case "RequestTimeout", "RequestTimeoutException", "IDPCommunicationError", "ConditionalRequestConflict", "OperationAborted",
		"RequestTimeTooSkewed", // the next request is signed afresh
		"BadDigest":            // the body was damaged on its way
		return Transient
	}
	if strings.Contains(strings.ToLower(name), "throttl") {
		return Overloaded
	}
	return Unknown
}

// readCancellationReasons judges a DynamoDB transaction, which gives a reason for each of its items.
func readCancellationReasons(err error) Verdict {
	var class Class
	reasons := fieldOf(err, "CancellationReasons")
	for i := range lengthOf(reasons) {
		switch reason := valueOf[*string](field(reasons.Index(i), "Code")); {
		case reason == nil, *reason == "None":
		case *reason == "TransactionConflict":
			class = max(class, Transient)
		case *reason == "ThrottlingError", *reason == "ProvisionedThroughputExceeded", *reason == "RequestLimitExceeded":
			class = max(class, Overloaded)
		default:
			return Verdict{} // the status decides
		}
	}
	return limitIfOverloaded(rankCode, class)
}
