import java.nio.charset.StandardCharsets;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * A service that stores each record of the topic "requests" in the table inbox, with the clients' default settings.
 * Arguments: a mode, then Kafka client settings as name=value. Environment: BROKER, JDBC_URL.
 */
final class Inbox {
  private static final String TOPIC = "requests";
  private static final Duration POLL_TIMEOUT = Duration.ofMillis(100);

  private Inbox() {}

  public static void main(String[] args) throws Exception {
    var config = new HashMap<String, Object>(Map.of("bootstrap.servers", System.getenv("BROKER"), "group.id", "inbox"));
    for (String setting : List.of(args).subList(1, args.length)) {
      String[] parts = setting.split("=", 2);
      config.put(parts[0], parts[1].replace("RANDOM", UUID.randomUUID().toString()));
    }
    switch (args[0]) {
      case "share" -> consumeShareGroup(config);
      case "orderly", "concurrent" -> consumeRocketMq(args[0].equals("orderly"));
      default -> consumeGroup(config, args[0]);
    }
  }

  /** The mode "commit-first" commits offsets before it stores. */
  private static void consumeGroup(Map<String, Object> config, String mode) throws Exception {
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(TOPIC));
      System.out.println("subscribed");
      while (true) {
        for (var record : consumer.poll(POLL_TIMEOUT)) {
          if (mode.equals("commit-first")) {
            consumer.commitSync();
          }
          insertRow(record.value());
          if (mode.equals("open-transaction")) {
            publishAndOpenTransaction(config, record.value());
          }
        }
      }
    }
  }

  /** Commits id to partition 0 of "events", and leaves a transaction open in partition 1. */
  private static void publishAndOpenTransaction(Map<String, Object> config, String id) throws Exception {
    var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
    producer.initTransactions();
    producer.beginTransaction();
    producer.send(new ProducerRecord<>("events", 0, null, id));
    producer.commitTransaction();
    producer.beginTransaction();
    producer.send(new ProducerRecord<>("events", 1, null, "never committed")).get();
  }

  private static void consumeShareGroup(Map<String, Object> config) throws SQLException {
    try (var consumer = new KafkaShareConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(TOPIC));
      System.out.println("subscribed");
      while (true) {
        for (var record : consumer.poll(POLL_TIMEOUT)) {
          insertRow(record.value());
        }
      }
    }
  }

  private static void consumeRocketMq(boolean orderly) throws Exception {
    var consumer = new DefaultMQPushConsumer("inbox");
    consumer.setNamesrvAddr(System.getenv("BROKER"));
    consumer.subscribe(TOPIC, "*");
    if (orderly) {
      MessageListenerOrderly listener = (messages, context) ->
          tryInsertRow(messages.get(0)) ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT;
      consumer.registerMessageListener(listener);
    } else {
      MessageListenerConcurrently listener = (messages, context) ->
          tryInsertRow(messages.get(0)) ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS : ConsumeConcurrentlyStatus.RECONSUME_LATER;
      consumer.registerMessageListener(listener);
    }
    consumer.start();
    System.out.println("subscribed");
  }

  private static boolean tryInsertRow(MessageExt message) {
    try {
      insertRow(new String(message.getBody(), StandardCharsets.UTF_8));
      return true;
    } catch (SQLException e) {
      System.out.println(e.getMessage());
      return false;
    }
  }

  private static void insertRow(String id) throws SQLException {
    try (var connection = DriverManager.getConnection(System.getenv("JDBC_URL"));
        var insert = connection.prepareStatement("INSERT INTO inbox VALUES (?) ON CONFLICT DO NOTHING")) {
      insert.setString(1, id);
      insert.executeUpdate();
    }
  }
}
