format: 1
database: postgres
broker: kafka
deadline: 5s
migrate:
  - sql: ../go-outbox/schema.sql
processes:
  app:
    run: [../go-outbox/target/orders]
    env:
      DATABASE_URL: ${db.url}
      PORT: ${port}
      RELAY: "off"
    ready: {http: /health}
  relay:
    run:
      - java
      - -Xmx256m
      - -XX:+UseSerialGC
      - -XX:TieredStopAtLevel=1
      - -cp
      - target/lib/*
      - org.apache.kafka.connect.cli.ConnectStandalone
      - ${files}/worker.properties
      - ${files}/connector.properties
    files: [worker.properties, connector.properties]
    ready: {log: Processing messages}
operations:
  place-order:
    http: {to: app, method: POST, path: /orders, body: {customer: "${key}", note: "${id}", quantity: 1}}
    failure: [400, 409]
    committed: SELECT id FROM orders WHERE note = ${id}
    messages:
      - topic: orders
        match: {json: /orderId, is: "${row.id}"}    # the database generates the id
  over-quota:                                       # rolls back after writing to the outbox
    like: place-order
    http: {body: {customer: "${key}", note: "${id}", quantity: 1000000}}
    commits: false
