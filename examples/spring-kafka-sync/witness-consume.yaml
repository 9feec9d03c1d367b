format: 1
name: applied-twice-after-db-commit
description: A crash before the input's offset is committed
service: spring-kafka-consume
workload: {operations: 1}
faults:
  - {do: kill, after: db.commit}
