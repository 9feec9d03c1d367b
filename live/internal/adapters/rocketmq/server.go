package rocketmq

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

//go:embed java/EmbeddedServer.java
var embeddedServerSource string

// jvmOptions keep all files in the working directory, and find logback.xml on the class path.
var jvmOptions = []string{
	"-Drocketmq.home.dir=.", "-Dtls.server.mode=disabled", "-Drmq.logback.configurationFile=logback.xml",
	"-XX:+IgnoreUnrecognizedVMOptions", // the official image has Java 8, which has no modules to open
	"--add-exports=java.base/sun.nio.ch=ALL-UNNAMED",
	"--add-opens=java.base/java.nio=ALL-UNNAMED",
	"--add-opens=java.base/java.util=ALL-UNNAMED",
	"--add-opens=java.base/java.lang=ALL-UNNAMED",
	"--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
}

var classPathResources = map[string]string{
	"logback.xml":          logbackConfig,
	noHAService + ".class": string(assembleNoHAService()),
	"META-INF/service/org.apache.rocketmq.store.ha.HAService": noHAService + "\n",
}

var definition = &launcher.Definition{
	Name:      "rocketmq",
	Title:     "RocketMQ",
	Version:   "5.5.1",
	Artifacts: []string{"org.apache.rocketmq:rocketmq-broker:VERSION", "org.apache.rocketmq:rocketmq-namesrv:VERSION"},
	Embedding: &launcher.Embedding{Source: embeddedServerSource, Resources: classPathResources, JVMOptions: append([]string{"-Duser.home=."}, jvmOptions...)},
	// No image was published for the version of the jars.
	Image:          launcher.Image{Repository: "apache/rocketmq", Version: "5.5.0", ClassPath: "$ROCKETMQ_HOME/lib/*"},
	MaxDiskPercent: 90,
	BuildPlan:      buildPlan,
}

// brokerName is also the name of a topic that the broker always has.
const brokerName = "commitgap"

// brokerProperties takes the address to bind, the name server's port and the broker's.
// The store is under user.home. The two ha keys matter only to a release that ignores noHAService.
// Forced cleaning is off, since on a disk over 85% full it deletes unread messages, which would look lost.
// Each decision is stored at once, by size and never by time: RocketMQ 5.5 busy-loops on one core for as long as its last
// decision is older than transactionOpBatchInterval.
const brokerProperties = `namesrvAddr=127.0.0.1:%[2]s
brokerName=` + brokerName + `
brokerIP1=127.0.0.1
brokerIP2=127.0.0.1
bindAddress=%[1]s
listenPort=%[3]s
mappedFileSizeCommitLog=16777216
mappedFileSizeConsumeQueue=200000
maxHashSlotNum=1000
maxIndexNum=4000
timerWheelEnable=false
enableCompaction=false
waitTimeMillsInSendQueue=5000
transactionTimeOut=200
transactionCheckInterval=100
transactionOpBatchInterval=2000000000
transactionOpMsgMaxSize=1
transactionCheckMax=15
flushConsumerOffsetInterval=100
haTransferBatchSize=0
haHousekeepingInterval=-1
diskMaxUsedSpaceRatio=95
cleanFileForciblyEnable=false
reviveQueueNum=1
`

// logbackConfig sends warnings to the process's output, in place of about twenty files.
// The transaction check and the revive service would log a warning on each idle pass.
const logbackConfig = `<configuration>
  <appender name="out" class="org.apache.rocketmq.logging.ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d{HH:mm:ss.SSS} %p %c - %m%n</pattern></encoder>
  </appender>
  <logger name="RocketmqTransaction" level="ERROR"/>
  <logger name="RocketmqPop" level="ERROR"/>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>
`

func buildPlan(instance launcher.InstanceConfig) launcher.Plan {
	// The broker also listens two ports below its own.
	const nameServerPort, brokerPort = 0, 3
	endpoint := launcher.Endpoint{Address: instance.Address(brokerPort), DiscoveryAddress: instance.Address(nameServerPort)}
	buildCommand := func(mainClass, configFile string) []string {
		return launcher.BuildJavaCommand(slices.Concat(jvmOptions, []string{"-Duser.home=" + instance.Dir, mainClass, "-c", configFile})...)
	}
	files := map[string]string{
		"namesrv.properties": fmt.Sprintf("bindAddress=%s\nlistenPort=%s\n", instance.BindHost, instance.Port(nameServerPort)),
		"broker.properties":  fmt.Sprintf(brokerProperties, instance.BindHost, instance.Port(nameServerPort), instance.Port(brokerPort)),
	}
	for name, content := range classPathResources {
		files[launcher.ClassesDir+"/"+name] = content
	}
	return launcher.Plan{
		Endpoint:       endpoint,
		PublishedPorts: []string{instance.Port(nameServerPort), instance.Port(brokerPort)},
		Files:          files,
		Programs: []launcher.Program{{
			Name:    "rocketmq-namesrv",
			Command: buildCommand("org.apache.rocketmq.namesrv.NamesrvStartup", "namesrv.properties"),
			Probe:   func(ctx context.Context) (string, error) { return "", probeNameServer(ctx, endpoint) },
		}, {
			Name:    "rocketmq-broker",
			Command: buildCommand("org.apache.rocketmq.broker.BrokerStartup", "broker.properties"),
			// Otherwise each run unpacks this 13 MB library under a new name, and each kill leaves it.
			Env:    map[string]string{"ROCKSDB_SHAREDLIB_DIR": instance.Dir},
			Banner: "boot success",
			Probe:  func(ctx context.Context) (string, error) { return "", probeBroker(ctx, endpoint) },
		}},
	}
}

func probeNameServer(ctx context.Context, e launcher.Endpoint) error {
	if _, err := fetchBrokerRoute(ctx, e); !errors.Is(err, ErrNoTopic) {
		return err
	}
	return nil
}

// probeBroker makes the broker register, which a start does not always do, and checks that it is routable.
func probeBroker(ctx context.Context, e launcher.Endpoint) error {
	broker, err := Dial(ctx, e.Address, nil)
	if err != nil {
		return err
	}
	defer broker.Close()
	if err := broker.UpdateConfig(ctx, map[string]string{"brokerPermission": "6"}); err != nil {
		return err
	}
	route, err := fetchBrokerRoute(ctx, e)
	if err == nil && route.Broker != e.Address {
		return fmt.Errorf("the name server routes to %s", route.Broker)
	}
	return err
}

func fetchBrokerRoute(ctx context.Context, e launcher.Endpoint) (Route, error) {
	nameServer, err := Dial(ctx, e.DiscoveryAddress, nil)
	if err != nil {
		return Route{}, err
	}
	defer nameServer.Close()
	return nameServer.GetRoute(ctx, brokerName)
}
