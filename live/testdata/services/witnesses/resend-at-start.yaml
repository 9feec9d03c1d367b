format: 1
name: resend-at-start
description: The reply to the commit is lost, and nothing sends the event until a restart
service: shop
workload: {operations: 1}
faults:
  - {do: drop, after: db.commit}
