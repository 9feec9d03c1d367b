package kafka

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

//go:embed java/EmbeddedServer.java
var embeddedServerSource string

// The first logger is the one in Artifacts, the second is the image's.
var loggerOptions = []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dlog4j2.level=WARN"}

var definition = &launcher.Definition{
	Name:            "kafka",
	Title:           "Kafka",
	Version:         "4.4.0",
	Artifacts:       []string{"org.apache.kafka:kafka_2.13:VERSION", "org.slf4j:slf4j-simple:1.7.36"},
	Image:           launcher.Image{Repository: "apache/kafka", ClassPath: "/opt/kafka/libs/*"},
	Embedding:       &launcher.Embedding{Source: embeddedServerSource, JVMOptions: loggerOptions},
	IsDataCacheable: true,
	BuildPlan:       buildPlan,
}

// serverProperties takes the address to bind, then the client's, the brokers' and the controller's ports.
// In the consumer, share and streams protocols the broker sets the heartbeat interval, and a partition takes several
// heartbeats to move. At the default of 5 s that would exhaust a service's deadline.
const serverProperties = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:%[4]s
controller.listener.names=CONTROLLER
inter.broker.listener.name=INTERNAL
listeners=CLIENT://%[1]s:%[2]s,INTERNAL://127.0.0.1:%[3]s,CONTROLLER://127.0.0.1:%[4]s
advertised.listeners=CLIENT://127.0.0.1:%[2]s,INTERNAL://127.0.0.1:%[3]s
listener.security.protocol.map=CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
log.dirs=` + launcher.DataDir + `
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=250
share.coordinator.state.topic.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
group.streams.initial.rebalance.delay.ms=0
group.consumer.heartbeat.interval.ms=200
group.consumer.min.heartbeat.interval.ms=200
group.consumer.assignment.interval.ms=0
group.share.heartbeat.interval.ms=200
group.share.min.heartbeat.interval.ms=200
group.share.assignment.interval.ms=0
group.streams.heartbeat.interval.ms=200
group.streams.min.heartbeat.interval.ms=200
group.streams.assignment.interval.ms=0
group.min.session.timeout.ms=500
broker.session.timeout.ms=2000
broker.heartbeat.interval.ms=300
log.cleaner.dedupe.buffer.size=2097152
log.index.size.max.bytes=65536
num.network.threads=1
num.io.threads=2
background.threads=2
num.recovery.threads.per.data.dir=1
group.coordinator.threads=1
metadata.max.idle.interval.ms=0
controlled.shutdown.enable=false
metric.reporters=
metrics.jmx.exclude=.*
`

func buildPlan(instance launcher.InstanceConfig) launcher.Plan {
	const configFile, clusterID = "server.properties", "Y29tbWl0Z2FwLWthZmthIQ"
	return launcher.Plan{
		Endpoint:       launcher.Endpoint{Address: instance.Address(0)},
		PublishedPorts: []string{instance.Port(0)},
		Files:          map[string]string{configFile: fmt.Sprintf(serverProperties, instance.BindHost, instance.Port(0), instance.Port(1), instance.Port(2))},
		// Only Kafka's own tool knows which features a release enables, such as its transaction protocol.
		InitCommand: launcher.BuildJavaCommand("kafka.tools.StorageTool", "format", "-t", clusterID, "-c", configFile),
		Programs: []launcher.Program{{
			Name:    "kafka",
			Command: append(launcher.BuildJavaCommand(loggerOptions...), "kafka.Kafka", configFile),
			Probe:   func(ctx context.Context) (string, error) { return "", probeBroker(ctx, instance.Address(0)) },
		}},
	}
}

// probeBroker succeeds once the broker is listed, and leads every partition that it had before a crash.
func probeBroker(ctx context.Context, address string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	if len(metadata.Brokers) == 0 {
		return errors.New("the broker is not registered")
	}
	for _, topic := range metadata.Topics {
		for _, partition := range topic.Partitions {
			if partition.Leader < 0 {
				return errors.New("a partition has no leader")
			}
		}
	}
	return nil
}
