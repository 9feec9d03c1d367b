package example.orders;

import java.util.function.Consumer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;

/** Accepts orders by REST or, under the profile "consume", from a topic. */
@SpringBootApplication
public class OrdersApplication {
  public static void main(String[] args) {
    SpringApplication.run(OrdersApplication.class, args);
  }

  /** The binder runs this in a Kafka transaction that also commits the input's offset. */
  @Bean
  @Profile("consume")
  Consumer<OrderRequest> requests(OrderService orders) {
    return orders::place;
  }
}
