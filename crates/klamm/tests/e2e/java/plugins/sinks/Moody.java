package sinks;

import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Drops a record or fails on it, if its value says so. */
public final class Moody implements Transformation<SinkRecord> {
    @Override
    public SinkRecord apply(SinkRecord record) {
        return switch (String.valueOf(record.value())) {
            case "drop" -> null;
            case "bad" -> throw new ArithmeticException("bad");
            case "outage" -> throw new UncheckedIOException(new ConnectException("the service is down"));
            default -> record;
        };
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public void configure(Map<String, ?> settings) {
    }

    @Override
    public void close() {
    }
}
