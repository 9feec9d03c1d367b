server:
  address: 127.0.0.1
  port: ${PORT}
spring:
  main.banner-mode: "off"
  mvc.servlet.load-on-startup: 1
  datasource:
    url: ${DB_URL}
    username: ${DB_USER}
    password: ${DB_PASSWORD}
    hikari.maximum-pool-size: 4
  jpa:
    open-in-view: false
    hibernate.ddl-auto: none
  kafka.bootstrap-servers: ${KAFKA}
  cloud.stream:
    output-bindings: placed
    bindings.placed-out-0.destination: orders
    kafka.binder.transaction:
      transaction-id-prefix: orders-
      producer.configuration.acks: all
logging.level.org.apache.kafka: warn
---
spring:
  config.activate.on-profile: consume
  main.web-application-type: none
  cloud:
    function.definition: requests
    stream.bindings.requests-in-0:
      destination: order-requests
      group: orders
---
# A start that connects to nothing, to record which classes are loaded.
PORT: 0
DB_URL: jdbc:postgresql://127.0.0.1:0/unused
DB_USER: unused
DB_PASSWORD: unused
KAFKA: 127.0.0.1:0
logging.level.root: error
spring:
  config.activate.on-profile: training
  jpa:
    database: postgresql
    properties.hibernate.boot.allow_jdbc_metadata_access: false
