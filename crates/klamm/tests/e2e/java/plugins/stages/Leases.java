package stages;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.kafka.common.config.ConfigData;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.config.provider.ConfigProvider;

/** Gives a file's text for one second, and hangs while that is empty. It notes each call, with its number. */
public class Leases implements ConfigProvider {
    private Path notes;
    private int calls;

    @Override
    public void configure(Map<String, ?> settings) {
        notes = Path.of((String) settings.get("notes"));
    }

    @Override
    public ConfigData get(String path) {
        throw new UnsupportedOperationException();
    }

    @Override
    public ConfigData get(String path, Set<String> keys) {
        Path file = Path.of(path);
        try {
            String note = file.getFileName() + " " + ++calls + " " + new TreeSet<>(keys) + "\n";
            Files.writeString(notes, note, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            String text;
            while ((text = Files.readString(file)).isEmpty()) {
                Thread.sleep(20);
            }
            return new ConfigData(Map.of("text", text, "size", "100"), 1000L);
        } catch (IOException | InterruptedException e) {
            throw new ConfigException("there is no lease");
        }
    }

    @Override
    public void close() {}
}
