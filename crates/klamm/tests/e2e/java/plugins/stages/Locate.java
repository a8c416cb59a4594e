package stages;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Drops a mirror's tombstones, and gives each other record its source offset as a header. */
public class Locate implements Transformation<SourceRecord> {
    @Override
    public SourceRecord apply(SourceRecord record) {
        record.headers().addBytes("at", record.sourceOffset().get("offset").toString().getBytes());
        return record.value() == null ? null : record;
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
