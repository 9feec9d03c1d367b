# Builds the example services. Each target is named after its directory.
MVN := mvn --quiet --batch-mode --strict-checksums -Dmaven.test.skip
sources = $(shell find $(1)/pom.xml $(1)/src -type f)

.PHONY: all clean verify go-outbox debezium-outbox spring-kafka-sync spring-rocketmq
.DELETE_ON_ERROR:

all: go-outbox debezium-outbox spring-kafka-sync spring-rocketmq

go-outbox:
	cd go-outbox && go build -o target/orders .

debezium-outbox: go-outbox debezium-outbox/target/lib
debezium-outbox/target/lib: debezium-outbox/pom.xml
	rm -rf $@
	cd debezium-outbox && $(MVN) package

spring-kafka-sync: spring-kafka-sync/target/app/orders.jsa
spring-kafka-sync/target/app/orders.jsa: $(call sources,spring-kafka-sync)

spring-rocketmq: spring-rocketmq/target/app/orders.jsa
spring-rocketmq/target/app/orders.jsa: $(call sources,spring-rocketmq)

# A search restarts a service many times. An extracted jar and an archive of its classes shorten each start.
# The archive comes from a start that connects to nothing, under the profile "training".
%/target/app/orders.jsa:
	cd $* && $(MVN) package
	cd $* && java -Djarmode=tools -jar target/orders.jar extract --force --destination target/app
	cd $* && java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:ArchiveClassesAtExit=target/app/orders.jsa -Xlog:cds=error \
		-Dspring.context.exit=onRefresh -Dspring.profiles.active=training -jar target/app/orders.jar

# The full explorations, run sequentially. They take about an hour.
verify:
	go test -tags servers,searches -count 1 -timeout 3h -v -run FullExploration .

clean:
	rm -rf */target
