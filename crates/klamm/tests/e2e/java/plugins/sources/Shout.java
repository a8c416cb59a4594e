package sources;

import java.util.Locale;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Drops the value {@code drop}, and copies every other record with its key in capitals. */
public final class Shout implements Transformation<SourceRecord> {
    @Override
    public SourceRecord apply(SourceRecord record) {
        if (record.value().equals("drop")) {
            return null;
        }
        String key = record.key() == null ? null : record.key().toString().toUpperCase(Locale.ROOT);
        return record.newRecord(
                record.topic(), record.kafkaPartition(), null, key, null, record.value(), record.timestamp());
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
