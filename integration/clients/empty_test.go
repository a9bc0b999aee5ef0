package clients_test

import (
	"testing"

	"cloud.google.com/go/auth"
	"connectrpc.com/connect"
	dynamodbv1 "github.com/aws/aws-sdk-go/service/dynamodb" //nolint:staticcheck // deprecated, but in wide use
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/retry/retry"
)

func TestErrorsWithPartsMissingSayNothing(t *testing.T) {
	for _, err := range []error{
		&auth.Error{}, &connect.Error{}, &jetstream.APIError{}, &amqp.Error{}, (*amqp.Error)(nil), &rueidis.RedisError{},
		mongo.ClientBulkWriteException{}, &dynamodbv1.TransactionCanceledException{CancellationReasons: make([]*dynamodbv1.CancellationReason, 1)},
	} {
		assert.Equal(t, unknown, retry.Classify(err), "%T", err)
	}
}
