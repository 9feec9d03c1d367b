# Each strategy, with a fault at each step between commit and publish.
# Known losses are expected, so the suite fails if one is no longer found.
format: 1
name: no-fault
description: No fault is injected.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
may:
  dual-write/send-first: [early]
---
format: 1
name: rollback
description: An operation is rejected after its write.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3, rollback: [2]}
timers: {checks: 8}
expect:
  dual-write/send-first: [phantom]
may:
  dual-write/send-first: [early]
---
format: 1
name: concurrent
description: Four clients share two keys, and each operation must publish three messages.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 12, keys: 2, clients: 4, messages: 3}
may:
  dual-write/send-first: [early]
---
format: 1
name: crash-before-commit
description: The app crashes before it commits the database transaction.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
faults:
  - {do: kill, before: db.commit, operation: 2}
timers: {checks: 8}
expect:
  dual-write/send-first: [phantom]
may:
  dual-write/send-first: [early]
---
format: 1
name: crash-after-commit
description: The app crashes after the database has committed, before the reply arrives.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
faults:
  - {do: kill, after: db.commit, operation: 2}
expect:
  kafka-sync: [lost]
  kafka-sync/consume: [applied-twice]
  dual-write: [lost]
may:
  dual-write/send-first: [early]
---
format: 1
name: crash-before-send
description: The app crashes before it sends.
strategies: [half-message, half-message/check-only, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
faults:
  - {do: kill, before: broker.send, operation: 2}
expect:
  dual-write: [lost]
may:
  dual-write/send-first: [early]
---
format: 1
name: crash-after-send
description: The app crashes after the broker has stored its send, before the reply arrives.
strategies: [half-message, half-message/check-only, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
faults:
  - {do: kill, after: broker.send, operation: 2}
timers: {checks: 8}
expect:
  dual-write/send-first: [phantom]
may:
  dual-write/send-first: [early]
---
format: 1
name: crash-before-offsets
description: A consuming app crashes before it adds its input's offset to the transaction.
strategies: [kafka-sync/consume, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: kill, before: broker.offsets, operation: 2}
expect:
  kafka-sync/consume: [applied-twice]
---
format: 1
name: crash-after-offsets
description: A consuming app crashes with its input's offset in a transaction that is still open.
strategies: [kafka-sync/consume, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: kill, after: broker.offsets, operation: 2}
expect:
  kafka-sync/consume: [applied-twice]
---
format: 1
name: crash-before-broker-commit
description: The app crashes before it sends its decision to the broker.
strategies: [half-message, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: kill, before: broker.commit, operation: 2}
expect:
  kafka-sync: [lost]
  kafka-sync/consume: [applied-twice]
---
format: 1
name: crash-after-broker-commit
description: The app crashes after the broker has its decision.
strategies: [half-message, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: kill, after: broker.commit, operation: 2}
---
format: 1
name: crash-before-check-answer
description: The app crashes before it replies to a check-back. Its first END_TRANSACTION reported UNKNOWN.
strategies: [half-message/check-only]
workload: {operations: 3}
faults:
  - {do: kill, before: broker.commit, operation: 2, nth: 2}
---
format: 1
name: crash-after-check-answer
description: The app crashes after it has replied to a check-back.
strategies: [half-message/check-only]
workload: {operations: 3}
faults:
  - {do: kill, after: broker.commit, operation: 2, nth: 2}
---
format: 1
name: relay-crash-before-send
description: The relay crashes before it sends.
strategies: [outbox, cdc]
workload: {operations: 3}
faults:
  - {do: kill, process: relay, before: broker.send, operation: 2}
contract: {order: per-key}
---
format: 1
name: relay-crash-after-send
description: The relay crashes after the broker has the message, before it records the delivery.
strategies: [outbox, cdc]
workload: {operations: 3}
faults:
  - {do: kill, process: relay, after: broker.send, operation: 2}
contract: {order: per-key}
---
format: 1
name: relay-crash-after-delete
description: The relay crashes after it has deleted a row. Only the reply shows that a DELETE touched a row, so there is no injection point before it.
strategies: [outbox]
workload: {operations: 3}
faults:
  - {do: kill, process: relay, after: db.commit, operation: 2}
contract: {order: per-key}
---
format: 1
name: relay-crash-before-confirm
description: The relay crashes before it confirms its position.
strategies: [cdc]
workload: {operations: 3}
faults:
  - {do: kill, process: relay, before: cdc.confirm, operation: 2}
contract: {order: per-key}
---
format: 1
name: relay-crash-after-confirm
description: The relay crashes after it has confirmed its position.
strategies: [cdc]
workload: {operations: 3}
faults:
  - {do: kill, process: relay, after: cdc.confirm, operation: 2}
contract: {order: per-key}
---
format: 1
name: commit-reply-lost
description: The database commits, but the connection is closed before the reply. Nothing crashes.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
faults:
  - {do: drop, after: db.commit, operation: 2}
expect:
  kafka-sync: [lost]
  kafka-sync/consume: [applied-twice]
  dual-write: [lost]
may:
  dual-write/send-first: [early]
---
format: 1
name: broker-commit-lost
description: The decision never reaches the broker.
strategies: [half-message, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: drop, before: broker.commit, operation: 2}
---
format: 1
name: broker-commit-reply-lost
description: The broker gets the decision, and then the connection is closed.
strategies: [half-message, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent]
workload: {operations: 3}
faults:
  - {do: drop, after: broker.commit, operation: 2}
---
format: 1
name: slow-commit
description: The database's commit is held past Kafka's transaction timeout, and past RocketMQ's first check-backs.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
faults:
  - {do: hold, before: db.commit, operation: 3, for: 2500ms}
timers: {checks: 30}
expect:
  kafka-sync: [lost]
  kafka-sync/consume: [applied-twice]
  dual-write/send-first: [early]
---
format: 1
name: database-partition
description: The app is partitioned from the database as it commits, for less than any timer.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
faults:
  - {do: partition, to: db, before: db.commit, operation: 2, for: 500ms}
timers: {transaction: 3s}
expect:
  dual-write/send-first: [early]
---
format: 1
name: broker-partition
description: The app is partitioned from the broker as it sends, for longer than the send timeout. The send still arrives eventually.
strategies: [half-message, half-message/check-only, kafka-sync, kafka-sync/consume, kafka-sync/consume-idempotent, dual-write, dual-write/send-first]
workload: {operations: 3}
faults:
  - {do: partition, to: broker, before: broker.send, operation: 3, for: 1600ms}
timers: {checks: 8}
expect:
  dual-write/send-first: [phantom]
may:
  dual-write/send-first: [early]
---
format: 1
name: relay-database-partition
description: The relay is partitioned from the database with a message sent and not yet recorded.
strategies: [outbox, cdc]
workload: {operations: 3}
faults:
  - {do: partition, process: relay, to: db, after: broker.send, operation: 2, for: 1600ms}
contract: {order: per-key}
---
format: 1
name: relay-broker-partition
description: The relay is partitioned from the broker for longer than the send timeout, while a backlog builds.
strategies: [outbox, cdc]
workload: {operations: 3}
faults:
  - {do: partition, process: relay, to: broker, before: broker.send, operation: 2, for: 1600ms}
contract: {order: per-key}
---
format: 1
name: check-budget-runs-out
description: The app crashes after its commit, and stays down until RocketMQ has exhausted its check-backs.
strategies: [half-message, half-message/check-only]
workload: {operations: 1}
faults:
  - {do: kill, after: db.commit, operation: 1, for: 2s}
timers: {checks: 3, deadline: 2s}
expect:
  half-message: [lost]
  half-message/check-only: [lost]
