import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.util.Properties;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.broker.BrokerStartup;
import org.apache.rocketmq.broker.ConfigContext;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.namesrv.NamesrvConfig;
import org.apache.rocketmq.namesrv.NamesrvController;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyServerConfig;

/** A name server and a broker, started as their main classes do it, but with no System.exit and no shutdown hook. */
final class EmbeddedServer implements AutoCloseable {
    private NamesrvController nameServer;
    private BrokerController broker;

    @SuppressWarnings("try") // a failed start closes what has started
    EmbeddedServer(String directory) throws Exception {
        String path = new File(directory).getAbsolutePath();
        try {
            startNameServer(path);
            startBroker(path);
        } catch (Throwable failure) {
            try (EmbeddedServer started = this) {
                throw failure;
            }
        }
    }

    private void startNameServer(String path) throws Exception {
        Properties properties = new Properties();
        try (InputStream file = new FileInputStream(path + "/namesrv.properties")) {
            properties.load(file);
        }
        NettyServerConfig listenerConfig = new NettyServerConfig();
        MixAll.properties2Object(properties, listenerConfig);
        NamesrvConfig config = new NamesrvConfig();
        config.setKvConfigPath(path + "/kvConfig.json");
        config.setConfigStorePath(path + "/namesrv.properties");
        nameServer = new NamesrvController(config, listenerConfig, new NettyClientConfig());
        if (!nameServer.initialize()) {
            throw new IllegalStateException("NamesrvController.initialize failed");
        }
        nameServer.start();
    }

    private void startBroker(String path) throws Exception {
        // These calls keep the file's path in a static field, and close jars that a concurrent call would be reading.
        synchronized (EmbeddedServer.class) {
            ConfigContext config = BrokerStartup.configFileToConfigContext(path + "/broker.properties");
            config.getBrokerConfig().setBrokerConfigPath(path + "/broker.properties");
            config.getBrokerConfig().setFlushConsumerOffsetInterval(5000); // the default: no crash will read the file
            config.getMessageStoreConfig().setStorePathRootDir(path + "/store");
            broker = BrokerStartup.buildBrokerController(config);
            if (!broker.initialize()) {
                throw new IllegalStateException("BrokerController.initialize failed");
            }
        }
        broker.start();
    }

    @Override
    public void close() {
        if (broker != null) {
            broker.shutdown();
        }
        if (nameServer != null) {
            nameServer.shutdown();
        }
    }
}
