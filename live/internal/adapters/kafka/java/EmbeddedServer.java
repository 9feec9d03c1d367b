import java.util.Properties;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

/** A single-node Kafka cluster, started as kafka.Kafka does it, but with no System.exit and no shutdown hook. */
final class EmbeddedServer implements AutoCloseable {
    private final KafkaRaftServer server;

    EmbeddedServer(String directory) throws Exception {
        Properties properties = Utils.loadProps(directory + "/server.properties");
        properties.setProperty("log.dirs", directory + "/" + properties.getProperty("log.dirs"));
        server = new KafkaRaftServer(KafkaConfig.fromProps(properties, false), Time.SYSTEM);
        try {
            server.startup();
        } catch (Throwable failure) {
            close();
            throw failure;
        }
    }

    @Override
    public void close() {
        server.shutdown();
    }
}
