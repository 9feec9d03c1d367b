# The shop, with the flaw or the fix that SHOP names, as in SHOP=-flaw=id-cursor or SHOP=-fix=id-cursor.
format: 1
name: shop
deadline: 1500ms
migrate:
  - sql: schema.sql
processes:
  app:
    run: [target/shop, "${env.SHOP}"]
    env: {DATABASE_URL: "${db.url}", KAFKA: "${broker.address}", PORT: "${port}"}
operations:
  place-order:
    http: {to: app, path: /orders, body: {customer: "${key}", note: "${id}", quantity: 1}}
    failure: [409]
    committed: SELECT id FROM orders WHERE note = ${id}
    messages:
      - topic: orders
        match: {json: /orderId, is: "${row.id}"}
  over-quota:
    like: place-order
    http: {body: {customer: "${key}", note: "${id}", quantity: 1000}}
    commits: false
