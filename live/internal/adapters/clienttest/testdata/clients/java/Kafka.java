import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Sends a compressed record, commits one transaction and aborts another, reads a record and commits its offset twice,
 * then commits it in a transaction. Arguments: group protocol, address, topic.
 */
final class Kafka {
  private Kafka() {}

  public static void main(String[] args) throws ExecutionException, InterruptedException {
    String topic = args[2];
    var record = new ProducerRecord<String, String>(topic, "compressible ".repeat(1000));
    var config = new HashMap<String, Object>(Map.of("bootstrap.servers", args[1], "compression.type", "gzip"));
    try (var plain = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      plain.send(record).get();
    }

    config.put("transactional.id", topic);
    Map<String, Object> consumerConfig = Map.of("bootstrap.servers", args[1], "group.id", topic, "group.protocol", args[0],
        "auto.offset.reset", "earliest", "enable.auto.commit", false, "max.poll.records", 1);
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
        var consumer = new KafkaConsumer<>(consumerConfig, new StringDeserializer(), new StringDeserializer())) {
      producer.initTransactions();
      for (Runnable end : List.<Runnable>of(producer::commitTransaction, producer::abortTransaction)) {
        producer.beginTransaction();
        producer.send(record).get();
        end.run();
      }

      consumer.subscribe(List.of(topic));
      var records = consumer.poll(Duration.ofMinutes(1));
      consumer.commitSync();
      consumer.commitSync();

      producer.beginTransaction();
      producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
      producer.commitTransaction();
    }
  }
}
