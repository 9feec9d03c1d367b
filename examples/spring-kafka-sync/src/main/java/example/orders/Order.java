package example.orders;

import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

/** An order, with a key that the database generates. */
@Entity
@Table(name = "orders")
public class Order {
  @Id
  @GeneratedValue(strategy = GenerationType.IDENTITY)
  private Long id;

  private String customer;
  private String note;

  protected Order() {}

  Order(OrderRequest request) {
    customer = request.customer();
    note = request.note();
  }

  Long id() {
    return id;
  }
}
