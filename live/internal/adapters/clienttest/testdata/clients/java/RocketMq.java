import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Sends three half messages: commits one, rolls one back, and leaves one to the check-back. It then consumes the topic
 * until its standard input ends. Arguments: name server, topic.
 */
final class RocketMq implements TransactionListener {
  public static void main(String[] args) throws MQClientException, IOException {
    String topic = args[1];
    var producer = new TransactionMQProducer(topic);
    producer.setNamesrvAddr(args[0]);
    // If a heartbeat replaces a closed connection first, the send on it is never failed: it must time out with time left to retry.
    producer.setSendMsgMaxTimeoutPerRequest((int) Duration.ofSeconds(10).toMillis());
    producer.setSendMsgTimeout((int) Duration.ofSeconds(30).toMillis());
    producer.setHeartbeatBrokerInterval(200);
    producer.setPersistConsumerOffsetInterval(100);
    producer.setTransactionListener(new RocketMq());
    producer.start();
    byte[] body = "compressible ".repeat(1000).getBytes(StandardCharsets.UTF_8);
    for (String tag : List.of("commit", "rollback", "unknown")) {
      producer.sendMessageInTransaction(new Message(topic, tag, body), null);
    }

    var consumer = new DefaultMQPushConsumer(topic + "-reader");
    consumer.setNamesrvAddr(args[0]);
    consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
    consumer.subscribe(topic, "*");
    MessageListenerConcurrently listener = (messages, context) -> ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
    consumer.registerMessageListener(listener);
    consumer.start();

    System.in.readAllBytes();
    Runtime.getRuntime().halt(0);
  }

  @Override
  public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
    return message.getTags().equals("unknown") ? LocalTransactionState.UNKNOW : getStateFromTag(message);
  }

  @Override
  public LocalTransactionState checkLocalTransaction(MessageExt message) {
    return getStateFromTag(message);
  }

  private static LocalTransactionState getStateFromTag(Message message) {
    return message.getTags().equals("rollback") ? LocalTransactionState.ROLLBACK_MESSAGE : LocalTransactionState.COMMIT_MESSAGE;
  }
}
