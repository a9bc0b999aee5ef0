package clients_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
)

func TestKafkaClientsShareOneNumbering(t *testing.T) {
	for class, errs := range map[retry.Class][]*kerr.Error{
		transient:  {kerr.NotLeaderForPartition, kerr.RequestTimedOut, kerr.NotEnoughReplicas, kerr.RebalanceInProgress},
		overloaded: {kerr.ThrottlingQuotaExceeded},
		permanent:  {kerr.MessageTooLarge, kerr.TopicAuthorizationFailed, kerr.SaslAuthenticationFailed},
		unknown:    {kerr.UnknownServerError, kerr.OutOfOrderSequenceNumber, kerr.InvalidReplicationFactor},
	} {
		for _, e := range errs {
			judged(t, class, "", e)
			judged(t, class, "", sarama.KError(e.Code))
			judged(t, class, "", kafka.Error(e.Code))
		}
	}
}

func TestSaramaProducer(t *testing.T) {
	config := sarama.NewConfig()
	config.ApiVersionsRequest, config.Producer.Return.Successes = false, true
	config.Producer.Retry.Max, config.Metadata.Retry.Max = 0, 0
	judged(t, transient, "run out of available brokers", errOf(sarama.NewSyncProducer([]string{servers.FreeAddr(t)}, config)))
	judged(t, transient, "run out of available brokers", sarama.Wrap(sarama.ErrOutOfBrokers))
	judged(t, permanent, "SASL", sarama.Wrap(sarama.ErrOutOfBrokers, sarama.ErrSASLAuthenticationFailed))
	judged(t, permanent, "invalid configuration", errOf(sarama.NewSyncProducer(nil, config)))

	broker := sarama.NewMockBrokerAddr(t, 1, servers.FreeAddr(t))
	defer broker.Close()
	broker.SetHandlerByMap(map[string]sarama.MockResponse{
		"MetadataRequest": sarama.NewMockMetadataResponse(t).SetBroker(broker.Addr(), 1).SetLeader("moved", 0, 1).SetLeader("closed", 0, 1),
		"ProduceRequest": sarama.NewMockProduceResponse(t).
			SetError("moved", 0, sarama.ErrNotLeaderForPartition).SetError("closed", 0, sarama.ErrTopicAuthorizationFailed),
	})
	producer, err := sarama.NewSyncProducer([]string{broker.Addr()}, config)
	require.NoError(t, err)
	defer func() { assert.NoError(t, producer.Close()) }()

	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: "moved"})
	judged(t, transient, "not the leader", err)
	judged(t, permanent, "2 messages", producer.SendMessages([]*sarama.ProducerMessage{{Topic: "closed"}, {Topic: "closed"}}))
	judged(t, unknown, "2 messages", producer.SendMessages([]*sarama.ProducerMessage{{Topic: "closed"}, {Topic: "moved"}}))
}

func TestKafkaGoBatchIsPermanentOnlyIfNoRecordCanSucceed(t *testing.T) {
	judged(t, permanent, "", kafka.WriteErrors{nil, kafka.MessageSizeTooLarge, fmt.Errorf("%w: no", kafka.TopicAuthorizationFailed)})
	judged(t, unknown, "", kafka.WriteErrors{kafka.MessageSizeTooLarge, kafka.LeaderNotAvailable})
	judged(t, unknown, "", kafka.WriteErrors{nil, io.EOF})
	judged(t, unknown, "", kafka.WriteErrors{})
	judged(t, permanent, "", kafka.MessageTooLargeError{})
}
