package faults;

import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.config.ConfigData;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.config.provider.ConfigProvider;

/** Gives a file's text as the value of the key {@code text}. */
public class FaultyProvider implements ConfigProvider {
    @Override
    public void configure(Map<String, ?> settings) {
    }

    @Override
    public ConfigData get(String path) {
        Faults.strike(path, "provider.get");
        String text = Faults.read(path);
        if (text == null) {
            throw new ConfigException("The file " + path + " is gone");
        }
        return new ConfigData(Map.of("text", text));
    }

    @Override
    public ConfigData get(String path, Set<String> keys) {
        return get(path);
    }

    @Override
    public void close() {
    }
}
