package stages;

import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.transforms.Transformation;

/** Appends the setting {@code mark} to each value. It drops or fails on those that name its mark. */
public class Picky<R extends ConnectRecord<R>> implements Transformation<R> {
    private final Set<String> seen = new HashSet<>();
    private String mark;

    @Override
    public R apply(R record) {
        boolean isBytes = record.value() instanceof byte[];
        String text = isBytes ? new String((byte[]) record.value(), StandardCharsets.UTF_8) : (String) record.value();
        if (text.startsWith("drop-" + mark)) {
            return null;
        }
        if (text.startsWith("bad-" + mark)) {
            throw new DataException("a bad value");
        }
        if (text.startsWith("outage-" + mark) && seen.add(text)) {
            throw new DataException("no registry", new java.net.ConnectException("refused"));
        }
        String marked = text + " " + mark;
        return record.newRecord(record.topic(), record.kafkaPartition(), record.keySchema(), record.key(),
                record.valueSchema(), isBytes ? marked.getBytes(StandardCharsets.UTF_8) : marked, record.timestamp());
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef().define("mark", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "What to append.");
    }

    @Override
    public void configure(Map<String, ?> settings) {
        mark = (String) settings.get("mark");
    }

    @Override
    public void close() {}
}
