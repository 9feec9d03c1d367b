import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;

/** Runs an EmbeddedServer for each line "start DIRECTORY" of its input, until the line "stop DIRECTORY". */
public final class SharedJVM {
    public static void main(String[] arguments) throws Exception {
        Map<String, CountDownLatch> stopRequests = new HashMap<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            String directory = words[1];
            if (words[0].equals("start")) {
                CountDownLatch stopRequest = new CountDownLatch(1);
                stopRequests.put(directory, stopRequest);
                new Thread(() -> runServer(directory, stopRequest), directory).start();
            } else {
                stopRequests.remove(directory).countDown();
            }
        }
    }

    @SuppressWarnings("try") // the server runs until it is closed
    private static void runServer(String directory, CountDownLatch stopRequest) {
        try (EmbeddedServer server = new EmbeddedServer(directory)) {
            System.err.println(directory + " has started");
            stopRequest.await();
        } catch (Throwable failure) {
            failure.printStackTrace();
        }
        System.err.println(directory + " has stopped");
    }
}
