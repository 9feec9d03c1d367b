format: 1
name: spring-kafka-consume
database: postgres
broker: kafka
deadline: 5s
migrate:
  - sql: schema.sql
processes:
  app:
    run: [java, -XX:+UseSerialGC, -XX:TieredStopAtLevel=1, -XX:SharedArchiveFile=target/app/orders.jsa, -jar, target/app/orders.jar]
    env:
      DB_URL: jdbc:postgresql://${db.host}:${db.port}/${db.name}
      DB_USER: ${db.user}
      DB_PASSWORD: ${db.password}
      KAFKA: ${broker.address}
      SPRING_PROFILES_ACTIVE: consume
    ready: {log: partitions assigned}
operations:
  request-order:
    produce: {topic: order-requests, key: "${key}", body: {customer: "${key}", note: "${id}"}}
    committed: SELECT id FROM orders WHERE note = ${id}
    messages:
      - topic: orders
