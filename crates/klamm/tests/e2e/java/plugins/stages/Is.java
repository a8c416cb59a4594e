package stages;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Chooses the records whose value is the setting {@code text}. */
public class Is implements Predicate<SourceRecord> {
    private Object text;

    @Override
    public boolean test(SourceRecord record) {
        return text.equals(record.value());
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef().define("text", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "What to choose.");
    }

    @Override
    public void configure(Map<String, ?> settings) {
        text = settings.get("text");
    }

    @Override
    public void close() {}
}
