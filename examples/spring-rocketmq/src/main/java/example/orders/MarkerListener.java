package example.orders;

import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.messaging.Message;

/** Tells the broker whether a half message's database transaction committed. */
@RocketMQTransactionListener
class MarkerListener implements RocketMQLocalTransactionListener {
  static final String HEADER = "marker";

  private final JdbcClient db;

  MarkerListener(JdbcClient db) {
    this.db = db;
  }

  // The starter's interface declares the raw type, so an override must too.

  /** The database transaction is still open here, so the answer is left to the check-back. */
  @Override
  @SuppressWarnings("rawtypes")
  public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object argument) {
    return RocketMQLocalTransactionState.UNKNOWN;
  }

  /** With no marker, the transaction may have rolled back or may yet commit. */
  @Override
  @SuppressWarnings("rawtypes")
  public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
    boolean committed =
        db.sql("SELECT id FROM markers WHERE id = ?")
            .param(message.getHeaders().get(HEADER))
            .query(String.class)
            .optional()
            .isPresent();
    return committed ? RocketMQLocalTransactionState.COMMIT : RocketMQLocalTransactionState.UNKNOWN;
  }
}
