# How commitgap starts your service, invokes an operation, and checks whether that was committed and published.
# Paths are relative to this file. Every key is in docs/service-file.md.
#
#   commitgap doctor --service commitgap.yaml     one operation with no fault, to check this file
#   commitgap explore --service commitgap.yaml    a fault at every step
format: 1
database: postgres          # or mysql
broker: kafka               # or rocketmq
deadline: 10s               # the recovery timeout
# contract: {delivery: at-least-once, order: per-key}

# Processes and commands inherit little more than PATH, HOME and the locale. These variables are set for all of them.
# env: {LOG_LEVEL: debug}
# env_file: .env.test

# topics: {orders: {partitions: 3}}     # by default 3 under an order contract, else 1
# ignore_topics: [audit]                # topics that the service sends to and that no message below describes

# Runs on the empty database. Omit it if the service creates its own tables and never drops them.
# migrate:
#   - sql: schema.sql       # a file, a directory or a glob
#   - exec: [./migrate.sh, "${db.url}"]
#     env: {DATABASE_URL: "${db.url}"}

processes:
  app:
    run: [./app]            # the program and its arguments, as in [java, -jar, target/orders.jar]
    env:                    # rename these to what your service reads; it must use no other address
      DATABASE_URL: ${db.url}       # or in parts: ${db.host}, ${db.port}, ${db.name}, ${db.user}, ${db.password}
      BROKER: ${broker.address}     # for RocketMQ, the name server
      PORT: ${port}
    # ready: {http: /health}        # or {log: Started}; by default, once its port accepts connections
    # instances: 2

# Runs once after startup, for a login or other prerequisites of the operations.
# setup:
#   - http: {to: app, method: POST, path: /login, body: {user: ci, password: "${env.CI_PASSWORD}"}}
#     save: {token: /access_token}

operations:
  place-order:
    # ${id} is a new UUID for each operation, and ${n} a new integer. Several operations share a ${key}.
    http:
      to: app
      method: POST
      path: /orders
      # headers: {Authorization: "Bearer ${token}"}
      body: {id: "${id}", customer: "${key}"}
    # One row if the operation committed, and none if it did not.
    committed: SELECT id FROM orders WHERE id = ${id}
    # What each commit must publish. By default, a record matches this operation if it contains ${id}.
    messages:
      - topic: orders
        # match: {json: /orderId, is: "${row.id}"}

# Findings that you accept for now: they are reported, and do not fail the run.
# known:
#   - {kind: lost, after: db.commit, operation: place-order}
