import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;

/** Executes the script on standard input through JDBC. Arguments: subprotocol, URL options, address, database. */
final class Sql {
  private Sql() {}

  public static void main(String[] args) throws IOException, SQLException {
    String url = "jdbc:%s://%s/%s?%s".formatted(args[0], args[2], args[3], args[1]);
    var script = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Connection connection = null;
    for (String line = script.readLine(); line != null; line = script.readLine()) {
      String[] parts = line.split(" ", 2);
      switch (parts[0]) {
        case "connect" -> {
          if (connection != null) {
            connection.close();
          }
          connection = DriverManager.getConnection(url, System.getenv("DB_USER"), System.getenv("DB_PASSWORD"));
          connection.isValid(10);
          connection.getMetaData().getTables(null, null, "outbox", null).close();
        }
        case "begin" -> connection.setAutoCommit(false);
        case "commit" -> {
          connection.commit();
          connection.setAutoCommit(true);
        }
        case "rollback" -> {
          connection.rollback();
          connection.setAutoCommit(true);
        }
        default -> {
          try (PreparedStatement statement = connection.prepareStatement(parts[1])) {
            statement.setInt(1, Integer.parseInt(parts[0]));
            if (statement.execute()) {
              statement.getResultSet().next();
            }
          }
        }
      }
    }
  }
}
