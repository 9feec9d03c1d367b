# The vendor default timeouts, which only the simulator's virtual time runs quickly.
format: 1
name: stock-no-fault
description: With vendor default timeouts, check-only delays every message until a check-back. The others deliver immediately.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync]
world: sim
workload: {operations: 3}
timers: stock
---
format: 1
name: stock-away-7m
description: RocketMQ's 15 check-backs, 30 s apart, cover an outage of seven minutes.
strategies: [half-message, half-message/check-only, outbox, cdc]
world: sim
workload: {operations: 1}
faults:
  - {do: kill, after: db.commit, operation: 1, for: 7m}
timers: stock
---
format: 1
name: stock-away-8m
description: RocketMQ's check-backs do not cover an outage of eight minutes. The committed message is parked silently.
strategies: [half-message, half-message/check-only, outbox, cdc]
world: sim
workload: {operations: 1}
faults:
  - {do: kill, after: db.commit, operation: 1, for: 8m}
timers: stock
expect:
  half-message: [lost]
  half-message/check-only: [lost]
---
format: 1
name: stock-half-message-fails
description: Every attempt to store the half message fails, so the operation commits nothing.
strategies: [half-message, half-message/check-only]
world: sim
workload: {operations: 3}
faults:
  - {do: drop, before: broker.send, operation: 3, for: 1s}
timers: stock
---
format: 1
name: stock-slow-commit
description: A commit that takes 75 s exceeds Kafka's transaction timeout of 60 s.
strategies: [half-message, half-message/check-only, outbox, cdc, kafka-sync]
world: sim
workload: {operations: 3}
faults:
  - {do: hold, before: db.commit, operation: 3, for: 75s}
timers: stock
expect:
  kafka-sync: [lost]
