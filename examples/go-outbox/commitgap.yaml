format: 1
database: postgres
broker: kafka
deadline: 5s
migrate:
  - sql: schema.sql
processes:
  app:
    run: [target/orders]
    instances: 2
    env:
      DATABASE_URL: ${db.url}
      KAFKA: ${broker.address}
      PORT: ${port}
    ready: {http: /health}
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
