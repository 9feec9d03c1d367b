package main

import (
	"bytes"
	"context"
	"time"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Each Kafka client sends a compressed record, commits one transaction and aborts another, then reads the first record
// and commits its offset twice. The topic's name is also the group's and the transactional id.

var value = bytes.Repeat([]byte("compressible "), 1000)

func runFranz(address, topic string) {
	ctx := context.Background()
	connect := func(options ...kgo.Opt) *kgo.Client {
		return must(kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic),
			kgo.MetadataMinAge(100*time.Millisecond), kgo.ProducerBatchCompression(kgo.ZstdCompression()))...))
	}
	exitOnError(connect().ProduceSync(ctx, kgo.SliceRecord(value)).FirstErr())

	producer := connect(kgo.TransactionalID(topic))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		exitOnError(producer.BeginTransaction())
		exitOnError(producer.ProduceSync(ctx, kgo.SliceRecord(value)).FirstErr())
		exitOnError(producer.EndTransaction(ctx, outcome))
	}

	consumer := connect(kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	records := consumer.PollRecords(ctx, 1).Records()
	exitOnError(consumer.CommitRecords(ctx, records...))
	exitOnError(consumer.CommitRecords(ctx, records...))
}

func runSarama(address, topic string) {
	newConfig := func(id string) *sarama.Config {
		config := sarama.NewConfig()
		config.Producer.Return.Successes, config.Producer.Compression = true, sarama.CompressionSnappy
		config.Producer.RequiredAcks, config.Net.MaxOpenRequests = sarama.WaitForAll, 1
		config.Producer.Transaction.ID, config.Producer.Idempotent = id, id != ""
		config.Consumer.Offsets.Initial, config.Consumer.Offsets.AutoCommit.Enable = sarama.OffsetOldest, false
		return config
	}
	send := func(producer sarama.SyncProducer) {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.ByteEncoder(value)})
		exitOnError(err)
	}
	brokers := []string{address}
	send(must(sarama.NewSyncProducer(brokers, newConfig(""))))

	producer := must(sarama.NewSyncProducer(brokers, newConfig(topic)))
	for _, end := range []func() error{producer.CommitTxn, producer.AbortTxn} {
		exitOnError(producer.BeginTxn())
		send(producer)
		exitOnError(end())
	}

	exitOnError(must(sarama.NewConsumerGroup(brokers, topic, newConfig(""))).Consume(context.Background(), []string{topic}, singleRecordHandler{}))
}

type singleRecordHandler struct{}

func (singleRecordHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (singleRecordHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (singleRecordHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	session.MarkMessage(<-claim.Messages(), "")
	session.Commit()
	session.Commit()
	return nil
}

// runKafkaGo has no transactions.
func runKafkaGo(address, topic string) {
	ctx := context.Background()
	writer := kafka.Writer{Addr: kafka.TCP(address), Topic: topic, RequiredAcks: kafka.RequireAll, Compression: kafka.Gzip, BatchSize: 1}
	exitOnError(writer.WriteMessages(ctx, kafka.Message{Value: value}))

	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: []string{address}, Topic: topic, GroupID: topic, MaxWait: 100 * time.Millisecond})
	message := must(reader.FetchMessage(ctx))
	exitOnError(reader.CommitMessages(ctx, message))
	exitOnError(reader.CommitMessages(ctx, message))
}
