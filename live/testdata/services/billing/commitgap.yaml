name: billing
deadline: 1500ms
migrate:
  - sql: schema.sql
processes:
  app:
    run: [./billing]
    env: {DATABASE_URL: "${db.url}", KAFKA: "${broker.address}", PORT: "${port}"}
operations:
  place-order:
    http: {to: app, path: /orders, body: {customer: "${key}", note: "${id}"}}
    committed: SELECT id, customer FROM orders WHERE note = ${id}
    messages:
      - topic: orders
