# Server crashes, one-way partitions, slow links, paused processes, and combinations of them.
format: 1
name: database-crash-before-commit
description: The database crashes with the transaction open.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: kill-server, to: db, before: db.commit, operation: 3}
timers: {checks: 25, transaction: 3s}
---
format: 1
name: database-crash-after-commit
description: The database crashes after it has committed, before it replies.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: kill-server, to: db, after: db.commit, operation: 3}
timers: {checks: 40}
expect:
  kafka-sync: [lost]
---
format: 1
name: broker-crash-after-send
description: The broker crashes after it has stored a send, before it replies.
strategies: [half-message, half-message/check-only, kafka-sync, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: kill-server, to: broker, after: broker.send, operation: 3, for: 1s}
timers: {deadline: 6s}
---
format: 1
name: broker-crash-before-commit
description: The broker crashes between the two commits, and is down for longer than the send timeout.
strategies: [half-message, kafka-sync, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: kill-server, to: broker, before: broker.commit, operation: 3, for: 1s}
timers: {deadline: 4s}
expect:
  kafka-sync: [lost]
---
format: 1
name: relay-broker-crash
description: The broker crashes after it has stored the relay's send, while a backlog builds.
strategies: [outbox, cdc]
workload: {operations: 3}
faults:
  - {do: kill-server, to: broker, process: relay, after: broker.send, operation: 2, for: 500ms}
contract: {order: per-key}
timers: {deadline: 6s}
---
format: 1
name: database-replies-blocked
description: Requests reach the database, but no reply comes back until Kafka's transaction has timed out.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: partition, to: db, direction: replies, before: db.commit, operation: 3, for: 2500ms}
timers: {checks: 30}
expect:
  kafka-sync: [lost]
---
format: 1
name: broker-requests-blocked
description: The decision is blocked by a one-way partition, while the broker's own messages still arrive.
strategies: [half-message, kafka-sync, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: partition, to: broker, direction: requests, before: broker.commit, operation: 3, for: 2500ms}
timers: {checks: 30}
expect:
  kafka-sync: [lost]
---
format: 1
name: relay-replies-blocked
description: The relay's sends arrive, but it receives no acknowledgement.
strategies: [outbox, cdc]
workload: {operations: 3}
faults:
  - {do: partition, process: relay, to: broker, direction: replies, before: broker.send, operation: 2, for: 1600ms}
contract: {order: per-key}
---
format: 1
name: slow-link
description: Each round trip to the database takes 100 ms longer.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: slow, to: db, before: db.write, operation: 2, delay: 50ms, for: 1500ms}
timers: {transaction: 3s}
---
format: 1
name: zombie-relay
description: A relay is paused with a send pending, past its lease and its send timeout, and then resumes.
strategies: [outbox, cdc, outbox/leased]
workload: {operations: 3}
faults:
  - {do: pause, process: relay, before: broker.send, operation: 2, for: 2s}
---
format: 1
name: storm
description: Nine mixed faults among four clients that never wait for delivery.
strategies: [half-message, kafka-sync]
# At a fixed rate, a slow machine would overload these strategies, and nothing would commit.
workload: {operations: 240, keys: 8, clients: 4, messages: [1, 2], rollback: [7, 77, 177], eager: true}
faults:
  - {do: kill, operation: 20, at: 3ms}
  - {do: partition, to: broker, operation: 40, at: 0s, for: 400ms}
  - {do: pause, operation: 70, at: 5ms, for: 400ms}
  - {do: slow, to: db, operation: 95, at: 0s, delay: 10ms, for: 400ms}
  - {do: drop, after: db.commit, operation: 110, for: 100ms}
  - {do: kill, after: broker.send, operation: 120, for: 200ms}
  - {do: kill-server, to: broker, operation: 170, at: 2ms}
  - {do: kill-server, to: db, operation: 190, at: 2ms}
  - {do: partition, to: db, direction: replies, operation: 210, at: 0s, for: 300ms}
timers: {checks: 100, deadline: 8s}
may:
  kafka-sync: [lost]
---
format: 1
name: consumer-storm
description: Nine mixed faults under four seconds of concurrent load.
strategies: [kafka-sync/consume-idempotent]
workload: {operations: 240, keys: 8, clients: 4, messages: [1, 2], rollback: [7, 77, 177], rate: 60}
faults:
  - {do: kill, operation: 20, at: 3ms}
  - {do: partition, to: broker, operation: 40, at: 0s, for: 400ms}
  - {do: pause, operation: 70, at: 5ms, for: 400ms}
  - {do: slow, to: db, operation: 95, at: 0s, delay: 10ms, for: 400ms}
  - {do: drop, after: db.commit, operation: 110, for: 100ms}
  - {do: kill, after: broker.send, operation: 120, for: 200ms}
  - {do: kill-server, to: broker, operation: 170, at: 2ms}
  - {do: kill-server, to: db, operation: 190, at: 2ms}
  - {do: partition, to: db, direction: replies, operation: 210, at: 0s, for: 300ms}
timers: {checks: 100, deadline: 8s}
---
format: 1
name: relay-storm
description: Nine mixed faults under four seconds of concurrent load, including faults of the relay.
strategies: [outbox, cdc]
workload: {operations: 240, keys: 8, clients: 4, messages: [1, 2], rollback: [7, 77, 177], rate: 60}
faults:
  - {do: kill, operation: 20, at: 3ms}
  - {do: partition, process: relay, to: broker, operation: 40, at: 0s, for: 400ms}
  - {do: pause, process: relay, operation: 70, at: 5ms, for: 400ms}
  - {do: slow, to: db, operation: 95, at: 0s, delay: 10ms, for: 400ms}
  - {do: drop, after: db.commit, operation: 110, for: 100ms}
  - {do: kill, process: relay, after: broker.send, operation: 120, for: 200ms}
  - {do: kill-server, to: broker, operation: 170, at: 2ms}
  - {do: kill-server, to: db, operation: 190, at: 2ms}
  - {do: partition, to: db, direction: replies, operation: 210, at: 0s, for: 300ms}
contract: {order: per-key}
timers: {deadline: 8s}
