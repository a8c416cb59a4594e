import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/**
 * The helpers' protocol: one command a line, in words separated by blanks. Only {@code sync} is
 * answered, with {@code ok} or with the first failure since the last answer.
 */
final class Commands {
    interface Handler {
        void run(String[] words) throws Exception;
    }

    private final PrintStream replies = System.out;

    /** Create this before any Kafka class loads, so that logging stays out of the replies. */
    Commands() {
        System.setOut(System.err);
    }

    static Properties settings(String[] arguments) {
        Properties settings = new Properties();
        for (String argument : arguments) {
            String[] pair = argument.split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        return settings;
    }

    void serve(Handler handler) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        Exception failure = null;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            if (line.equals("sync")) {
                replies.println(failure == null ? "ok" : failure.toString().replace('\n', ' '));
                replies.flush();
                failure = null;
            } else if (failure == null) {
                try {
                    handler.run(line.split(" "));
                } catch (Exception e) {
                    failure = e;
                }
            }
        }
    }
}
