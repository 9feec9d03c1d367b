package example.orders;

import jakarta.persistence.EntityManager;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Saves orders and publishes their events. */
@Service
public class OrderService {
  record OrderPlaced(long orderId, String customer, String note) {}

  private final EntityManager entities;
  private final StreamBridge stream;

  OrderService(EntityManager entities, StreamBridge stream) {
    this.entities = entities;
    this.stream = stream;
  }

  /** The send joins a Kafka transaction, which Spring commits after the database's. */
  @Transactional
  public long place(OrderRequest request) {
    Order order = new Order(request);
    entities.persist(order);
    stream.send("placed-out-0", new OrderPlaced(order.id(), request.customer(), request.note()));
    return order.id();
  }
}
