format: 1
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
      PORT: ${port}
    ready: {log: Started OrdersApplication}
operations:
  place-order:
    http: {to: app, method: POST, path: /orders, body: {customer: "${key}", note: "${id}"}}
    committed: SELECT id FROM orders WHERE note = ${id}
    messages:
      - topic: orders
