format: 1
name: unawaited-send
description: A crash once the row is deleted, with the send still on its way
service: shop
workload: {operations: 1}
faults:
  - {do: kill, before: broker.send, wait: 500ms}
