package example.orders;

/** The body of an order request. */
public record OrderRequest(String customer, String note) {}
