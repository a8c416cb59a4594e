package stages;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Turns a line into a {@link Sample}. Some lines make it fail. */
public class Enrich implements Transformation<SourceRecord> {
    private boolean wasOut;

    @Override
    public SourceRecord apply(SourceRecord record) {
        String line = (String) record.value();
        Struct sample = Sample.of(line);
        if (line.equals("outage") && !wasOut) {
            wasOut = true;
            throw new DataException("no registry", new java.net.ConnectException("refused"));
        }
        Object value = switch (line) {
            case "bad" -> throw new DataException("a bad line");
            case "fatal" -> throw new NoClassDefFoundError("stages/Missing");
            case "foreign" -> java.util.UUID.randomUUID();
            default -> sample;
        };
        record.headers().addInt("length", line.length());
        return record.newRecord(record.topic(), 0, null, null, sample.schema(), value, 1_900_000_000_000L);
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
