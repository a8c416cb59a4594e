package loading;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.components.Versioned;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Appends the value of a required setting, whose key differs from edition to edition. */
public class Mark<R extends ConnectRecord<R>> implements Transformation<R>, Versioned {
    private final String key = "for." + Edition.current();
    private Object text;

    @Override
    public String version() {
        return Edition.current();
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef().define(key, ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "What to append.");
    }

    @Override
    public void configure(Map<String, ?> settings) {
        text = config().parse(settings).get(key);
    }

    @Override
    public R apply(R record) {
        return record.newRecord(
                record.topic(), null, null, null, null, record.value() + " mark=" + text, record.timestamp());
    }

    @Override
    public void close() {
    }
}
