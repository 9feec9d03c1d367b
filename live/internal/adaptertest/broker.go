// Package adaptertest has the conformance suites that every database and broker adapter must pass.
package adaptertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
)

// StartBroker starts and warms up a server of broker, which stops when the test ends.
func StartBroker(t *testing.T, broker adapter.Broker) *launcher.Server {
	t.Helper()
	servers := launcher.New(launcher.Options{})
	t.Cleanup(func() {
		if err := servers.Close(); err != nil {
			t.Error(err)
		}
	})
	server, err := servers.Start(t.Context(), broker.Definition())
	if warmer, ok := broker.(adapter.Warmer); ok && err == nil {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err = warmer.WarmUp(ctx, server)
	}
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// An AddPartitionsFunc raises the partition count of an existing topic to count, as a service's own client would.
type AddPartitionsFunc func(ctx context.Context, endpoint launcher.Endpoint, topic string, count int) error

// RunBrokerSuite runs the tests that every broker adapter must pass, on one new server. addPartitions is nil if the
// broker's topics cannot grow.
func RunBrokerSuite(t *testing.T, broker adapter.Broker, addPartitions AddPartitionsFunc) {
	server := StartBroker(t, broker)
	runTest := func(name string, test func(*brokerSuite)) {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			s := &brokerSuite{T: t, ctx: ctx, broker: broker, server: server, topic: name}
			s.session = s.connect(server)
			test(s)
		})
	}
	runTest("RecordsKeepContentAndOrder", (*brokerSuite).testContentAndOrder)
	runTest("KeySelectsPartition", (*brokerSuite).testKeys)
	runTest("SyncWaitsForRead", (*brokerSuite).testSync)
	runTest("ReaderFollowsRecreatedTopic", (*brokerSuite).testRecreatedTopic)
	if addPartitions != nil {
		runTest("ReaderFollowsAddedPartitions", func(s *brokerSuite) { s.testAddedPartitions(addPartitions) })
	}
	runTest("ProxiedSendIsStep", (*brokerSuite).testProxy)
	runTest("ResetRemovesRecords", (*brokerSuite).testReset)
	runTest("RestartKeepsAcknowledgedRecords", (*brokerSuite).testRestart)
}

// A brokerSuite is one test of the suite, with its own session and topic name.
type brokerSuite struct {
	*testing.T
	ctx       context.Context
	broker    adapter.Broker
	server    *launcher.Server
	session   adapter.BrokerSession
	topic     string
	willCrash bool
}

func (s *brokerSuite) testContentAndOrder() {
	otherTopic := s.topic + "-other"
	s.requireNoError(s.session.CreateTopics(s.ctx, map[string]int{s.topic: 2, otherTopic: 1}))
	published := []adapter.Record{{Topic: otherTopic, Value: []byte("not followed")}}
	for i := range 100 {
		number := strconv.Itoa(i)
		published = append(published, adapter.Record{
			Topic: s.topic, Partition: i % 2, Key: []byte("key" + number), Value: []byte("\x00\xff\n" + number), Headers: map[string]string{"number": number},
		})
	}
	s.requireNoError(s.session.Publish(s.ctx, published...))
	describeByPartition := func(records []adapter.Record) (descriptions []string) {
		slices.SortStableFunc(records, func(a, b adapter.Record) int { return a.Partition - b.Partition })
		for _, r := range records {
			descriptions = append(descriptions, fmt.Sprintf("%s %d %s %q %s %t", r.Topic, r.Partition, r.Key, r.Value, r.Headers["number"], r.Parked))
		}
		return descriptions
	}
	reader := s.newReader(s.session)
	records := s.readAtLeast(reader, 100)
	records = append(records, s.readUntilSynced(reader, nil)...)
	s.requireEqual(describeByPartition(records), describeByPartition(published[1:])...)
}

func (s *brokerSuite) testKeys() {
	const keyCount, partitionCount = 16, 3
	s.createTopic(s.session, partitionCount)
	records := []adapter.Record{{Topic: s.topic, Partition: adapter.PartitionByKey, Value: []byte("no key")}}
	for i := range 2 * keyCount {
		records = append(records, adapter.Record{Topic: s.topic, Partition: adapter.PartitionByKey, Key: fmt.Append(nil, "key", i%keyCount), Value: []byte("value")})
	}
	s.requireNoError(s.session.Publish(s.ctx, records...))
	partitionByKey, usedPartitions := map[string]int{"": 0}, map[int]bool{}
	for _, r := range s.readAtLeast(s.newReader(s.session), len(records)) {
		if expected, found := partitionByKey[string(r.Key)]; found && r.Partition != expected {
			s.Errorf("key %q is in partition %d, expected %d", r.Key, r.Partition, expected)
		}
		partitionByKey[string(r.Key)] = r.Partition
		usedPartitions[r.Partition] = true
	}
	if len(usedPartitions) != partitionCount {
		s.Errorf("%d keys use %d partitions, expected %d", keyCount, len(usedPartitions), partitionCount)
	}
}

func (s *brokerSuite) testSync() {
	s.createTopic(s.session, 1)
	reader := s.newReader(s.session)
	s.requireRecords(s.readUntilSynced(reader, nil))
	s.publish(s.session, 0, "a")
	ctx, cancel := context.WithTimeout(s.ctx, 500*time.Millisecond)
	defer cancel()
	if _, err := reader.Sync(ctx); !errors.Is(err, context.DeadlineExceeded) {
		s.Errorf("Sync with an unread record returned %v, expected a timeout", err)
	}
	s.requireRecords(s.readUntilSynced(reader, nil), "a 0 [1]")
}

func (s *brokerSuite) testRecreatedTopic() {
	s.createTopic(s.session, 1)
	reader := s.newReader(s.session)
	serviceSession := s.connect(s.server)
	recreateTopic := func() {
		s.requireNoError(s.session.Reset(s.ctx))
		s.createTopic(serviceSession, 2)
	}
	s.requireRecords(s.readUntilSynced(reader, func() {
		s.publish(serviceSession, 0, "a")
		s.publish(serviceSession, 0, "b")
	}), "a 0 [1]", "b 0 [1]")
	s.requireRecords(s.readUntilSynced(reader, func() {
		recreateTopic()
		s.publish(serviceSession, 0, "c")
	}), "c 0 [1 2]")

	// While nothing reads, the topic is recreated and filled past the reader's offset.
	recreateTopic()
	s.publish(serviceSession, 0, "d")
	s.publish(serviceSession, 0, "e")
	s.requireRecords(s.readUntilSynced(reader, nil), "d 0 [1 2]", "e 0 [1 2]")
}

func (s *brokerSuite) testAddedPartitions(addPartitions AddPartitionsFunc) {
	s.createTopic(s.session, 1)
	reader := s.newReader(s.session)
	s.requireRecords(s.readUntilSynced(reader, func() { s.publish(s.session, 0, "a") }), "a 0 [1]")
	s.requireRecords(s.readUntilSynced(reader, func() {
		s.requireNoError(addPartitions(s.ctx, s.server.Endpoint, s.topic, 3))
		s.publish(s.session, 2, "b")
	}), "b 2 [1 3]")
}

func (s *brokerSuite) testProxy() {
	s.createTopic(s.session, 1)
	var mu sync.Mutex
	var steps []string
	brokerProxy, err := proxy.Start(proxy.Config{Upstream: s.server.Address, Protocol: s.session.NewProtocol(), Interceptor: func(step proxy.Step) bool {
		mu.Lock()
		defer mu.Unlock()
		steps = append(steps, fmt.Sprint(step.Phase, step.Step, step.Topics))
		return true
	}})
	s.requireNoError(err)
	defer brokerProxy.Close()
	proxied := &launcher.Server{Endpoint: s.server.Endpoint}
	proxied.Address = brokerProxy.Addr()
	s.requireNoError(s.connect(proxied).Publish(s.ctx, adapter.Record{Topic: s.topic, Value: []byte("a")}))
	s.requireRecords(s.readAtLeast(s.newReader(s.session), 1), "a 0 [1]")
	mu.Lock()
	defer mu.Unlock()
	topics := []string{s.topic}
	s.requireEqual(steps, fmt.Sprint(faults.Before, faults.BrokerSend, topics), fmt.Sprint(faults.After, faults.BrokerSend, topics))
}

func (s *brokerSuite) testReset() {
	s.createTopic(s.session, 1)
	s.publish(s.session, 0, "before")
	s.requireNoError(s.session.Reset(s.ctx))
	nextSession := s.connect(s.server)
	s.createTopic(nextSession, 1)
	s.publish(nextSession, 0, "after")
	s.requireRecords(s.readUntilSynced(s.newReader(nextSession), nil), "after 0 [1]")
}

func (s *brokerSuite) testRestart() {
	s.willCrash = true
	s.session = s.connect(s.server)
	s.createTopic(s.session, 1)
	reader := s.newReader(s.session)
	s.requireRecords(s.readUntilSynced(reader, func() { s.publish(s.session, 0, "a") }), "a 0 [1]")
	s.requireNoError(s.session.Publish(s.ctx, adapter.Record{Topic: s.topic, Value: []byte("b")}))
	s.requireNoError(s.server.Crash())
	s.requireNoError(s.server.Restart(s.ctx))
	if handler, ok := s.session.(adapter.RestartHandler); ok {
		_, err := handler.AfterRestart(s.ctx)
		s.requireNoError(err)
	}
	s.publish(s.session, 0, "c")
	s.requireRecords(s.readUntilSynced(reader, nil), "b 0 [1]", "c 0 [1]")
	s.requireRecords(s.readUntilSynced(s.newReader(s.session), nil), "a 0 [1]", "b 0 [1]", "c 0 [1]")
}

func (s *brokerSuite) connect(server *launcher.Server) adapter.BrokerSession {
	s.Helper()
	var name models.Broker
	s.requireNoError(name.UnmarshalText([]byte(s.broker.Name())))
	config := adapter.Config{Namespace: s.topic, Timers: models.Timers{}.Resolved(name), IsService: true, WillCrash: s.willCrash}
	session, err := s.broker.Connect(s.ctx, server, config)
	s.requireNoError(err)
	s.Cleanup(func() { s.requireNoError(session.Close()) })
	return session
}

func (s *brokerSuite) createTopic(session adapter.BrokerSession, partitionCount int) {
	s.Helper()
	s.requireNoError(session.CreateTopics(s.ctx, map[string]int{s.topic: partitionCount}))
}

func (s *brokerSuite) newReader(session adapter.BrokerSession) adapter.Reader {
	s.Helper()
	reader, err := session.NewReader(s.ctx, []string{s.topic})
	s.requireNoError(err)
	return reader
}

// publish returns once the record is visible, which may be after its acknowledgment.
func (s *brokerSuite) publish(session adapter.BrokerSession, partition int, value string) {
	s.Helper()
	s.requireNoError(session.Publish(s.ctx, adapter.Record{Topic: s.topic, Partition: partition, Value: []byte(value)}))
	reader := s.newReader(session)
	for !slices.ContainsFunc(s.readAtLeast(reader, 1), func(r adapter.Record) bool { return string(r.Value) == value }) {
		s.requireNoError(s.ctx.Err())
	}
}

func (s *brokerSuite) readAtLeast(reader adapter.Reader, count int) (records []adapter.Record) {
	s.Helper()
	for len(records) < count {
		s.requireNoError(reader.Read(s.ctx, func(batch []adapter.Record) { records = append(records, batch...) }))
	}
	return records
}

// readUntilSynced calls change, if not nil, while reader runs. It returns what reader has delivered when Sync returns.
func (s *brokerSuite) readUntilSynced(reader adapter.Reader, change func()) []adapter.Record {
	s.Helper()
	var mu sync.Mutex
	var records []adapter.Record
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	reading.Go(func() {
		for ctx.Err() == nil {
			_ = reader.Read(ctx, func(batch []adapter.Record) { // like the observer, it retries after an error
				mu.Lock()
				defer mu.Unlock()
				records = append(records, batch...)
			})
		}
	})
	if change != nil {
		change()
	}
	hasPending, err := reader.Sync(s.ctx)
	s.requireNoError(err)
	if hasPending {
		s.Error("Sync reports a pending message, expected none")
	}
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(records)
}

// requireRecords compares records with descriptions of the form "value partition [partition counts]".
func (s *brokerSuite) requireRecords(records []adapter.Record, expected ...string) {
	s.Helper()
	var descriptions []string
	for _, r := range records {
		descriptions = append(descriptions, fmt.Sprintf("%s %d %d", r.Value, r.Partition, r.PartitionCounts))
	}
	s.requireEqual(descriptions, expected...)
}

func (s *brokerSuite) requireEqual(actual []string, expected ...string) {
	s.Helper()
	if !slices.Equal(actual, expected) {
		s.Fatalf("got %q, expected %q", actual, expected)
	}
}

func (s *brokerSuite) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}
