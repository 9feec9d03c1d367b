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
rocketmq:
  name-server: ${NAME_SERVER}
  producer.group: orders
---
# A start that connects to nothing, to record which classes are loaded.
PORT: 0
logging.level.root: error
spring:
  config.activate.on-profile: training
  main.lazy-initialization: true
  sql.init.mode: never
  autoconfigure.exclude: org.apache.rocketmq.spring.autoconfigure.RocketMQAutoConfiguration
