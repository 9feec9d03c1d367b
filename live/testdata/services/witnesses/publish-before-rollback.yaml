format: 1
name: publish-before-rollback
description: An order rolls back after its event was sent
service: shop
workload: {operations: 1, requests: [over-quota]}
