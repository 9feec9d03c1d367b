package example.orders;

import java.util.UUID;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.support.GeneratedKeyHolder;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Saves orders and publishes their events. */
@Service
public class OrderService {
  record OrderPlaced(long orderId, String customer, String note) {}

  private final JdbcClient db;
  private final RocketMQTemplate rocketmq;

  OrderService(JdbcClient db, RocketMQTemplate rocketmq) {
    this.db = db;
    this.rocketmq = rocketmq;
  }

  /** Writes the order and a marker, and sends a half message that names the marker. */
  @Transactional
  public long place(OrderRequest request) {
    GeneratedKeyHolder keys = new GeneratedKeyHolder();
    db.sql("INSERT INTO orders (customer, note) VALUES (?, ?)")
        .params(request.customer(), request.note())
        .update(keys);
    long id = keys.getKey().longValue();
    String marker = UUID.randomUUID().toString();
    db.sql("INSERT INTO markers (id) VALUES (?)").param(marker).update();

    Message<OrderPlaced> message =
        MessageBuilder.withPayload(new OrderPlaced(id, request.customer(), request.note()))
            .setHeader(MarkerListener.HEADER, marker)
            .build();
    SendStatus status = rocketmq.sendMessageInTransaction("orders", message, null).getSendStatus();
    if (status != SendStatus.SEND_OK) {
      throw new IllegalStateException("the half message was not stored: " + status);
    }
    return id;
  }
}
