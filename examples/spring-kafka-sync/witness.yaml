format: 1
name: lost-after-db-commit
description: A crash between the database's commit and Kafka's
service: spring-kafka-sync
workload: {operations: 1}
faults:
  - {do: kill, after: db.commit}
