format: 1
name: confirm-on-receive
description: A crash once the position is confirmed, with the send still on its way
service: shop
workload: {operations: 1}
faults:
  - {do: kill, before: broker.send, wait: 500ms}
