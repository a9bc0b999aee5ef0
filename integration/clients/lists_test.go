package clients_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/IBM/sarama"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	mongodriver "go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	"github.com/retry/retry"
)

// These tests ask the pinned clients what they retry, so that an upgrade finds the next gap in the table.

func TestWhatAWSRetriesIsRetried(t *testing.T) {
	exchanges := map[string]exchange{}
	for code := range awsretry.DefaultThrottleErrorCodes {
		exchanges[code] = exchange{status: 400, body: named(code), class: overloaded}
	}
	for code := range awsretry.DefaultRetryableErrorCodes {
		exchanges[code] = exchange{status: 400, body: named(code), class: transient}
	}
	for status := range awsretry.DefaultRetryableHTTPStatusCodes {
		x := exchange{status: status, body: named("Unlisted"), class: transient}
		if status == http.StatusServiceUnavailable {
			x.class = overloaded
		}
		exchanges[http.StatusText(status)] = x
	}
	eachExchange(t, func(t *testing.T, server *httptest.Server) error {
		return write(t.Context(), dynamoDB(server.URL, aws.NopRetryer{}))
	}, exchanges)
	eachExchange(t, func(t *testing.T, server *httptest.Server) error { return writeV1(t.Context(), server.URL) }, exchanges)
}

func TestWhatKafkaCallsRetriableIsRetried(t *testing.T) {
	for number := range int16(200) {
		if err := kerr.ErrorForCode(number); kerr.IsRetriable(err) {
			assert.Contains(t, []retry.Class{transient, overloaded}, retry.Classify(err), err)
			assert.NotEqual(t, permanent, retry.Classify(sarama.KError(number)), err)
		}
		if err := kafka.Error(number); err.Temporary() {
			assert.Contains(t, []retry.Class{transient, overloaded}, retry.Classify(err), err)
			assert.NotEqual(t, permanent, retry.Classify(kerr.ErrorForCode(number)), err)
		}
	}
}

func TestWhatMongoDBRetriesIsRetried(t *testing.T) {
	for number := range int32(20000) {
		if err := (mongodriver.Error{Code: number}); err.RetryableRead() || err.NotPrimary() || err.NodeIsRecovering() {
			assert.NotEqual(t, permanent, retry.Classify(err), number)
		}
	}
}

func TestWhatRabbitMQCallsTemporaryIsRetried(t *testing.T) {
	for code := range 600 {
		if err := (&amqp.Error{Code: code}); err.Temporary() {
			assert.NotEqual(t, permanent, retry.Classify(err), code)
		}
	}
}
