format: 1
name: stalled-after-db-commit
description: A crash after the commit, and then no request
service: spring-rocketmq
workload: {operations: 1}
faults:
  - {do: kill, after: db.commit}
