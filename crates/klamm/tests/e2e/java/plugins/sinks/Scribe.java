package sinks;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;

/** A sink whose tasks note each call in a file, and do what their records say. */
public final class Scribe extends SinkConnector {
    private Map<String, String> settings;

    @Override
    public String version() {
        return "1.0";
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef()
            .define("notes", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "The file for the notes.")
            .define("from", ConfigDef.Type.LONG, null, ConfigDef.Importance.LOW, "Where the first open rewinds to.");
    }

    @Override
    public void start(Map<String, String> given) {
        settings = given;
    }

    @Override
    public Class<? extends Task> taskClass() {
        return ScribeTask.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int most) {
        return Collections.nCopies(most, settings);
    }

    @Override
    public void stop() {
    }
}
