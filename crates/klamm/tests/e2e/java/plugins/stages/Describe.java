package stages;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Says whether a {@link Sample} and its schema have arrived as they were made. */
public class Describe implements Transformation<SinkRecord> {
    @Override
    public SinkRecord apply(SinkRecord record) {
        String line = ((Struct) record.value()).getString("line");
        Struct made = Sample.of(line);
        boolean same = made.equals(record.value()) && made.schema().equals(record.valueSchema());
        String text = record.kafkaOffset() + " " + line + " " + same + " "
                + record.headers().lastWithName("length").value();
        return record.newRecord(record.topic(), record.kafkaPartition(), null, null, Schema.STRING_SCHEMA, text, null);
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
