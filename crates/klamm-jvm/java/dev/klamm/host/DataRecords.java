package dev.klamm.host;

import java.util.Map;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;

/** The whole records of a native connector, for its transforms and predicates. */
final class DataRecords {
    private DataRecords() {}

    static ConnectRecord<?> read(DataReader in, boolean isSink) {
        Long offset = in.optionalLong();
        String topic = in.text();
        Integer partition = in.optionalInt();
        Long timestamp = in.optionalLong();
        SchemaAndValue key = in.data();
        SchemaAndValue value = in.data();
        ConnectHeaders headers = new ConnectHeaders();
        for (int left = in.count(); left > 0; left--) {
            headers.add(in.text(), in.data());
        }
        if (isSink) {
            TimestampType type = timestamp == null ? TimestampType.NO_TIMESTAMP_TYPE : TimestampType.CREATE_TIME;
            return new SinkRecord(topic, partition, key.schema(), key.value(), value.schema(), value.value(), offset,
                    timestamp, type, headers);
        }
        // A mirror's record has an offset, which MirrorMaker keeps under this name.
        Map<String, ?> position = offset == null ? Map.of() : Map.of("offset", offset);
        return new SourceRecord(Map.of(), position, topic, partition, key.schema(), key.value(), value.schema(),
                value.value(), timestamp, headers);
    }

    static void write(ConnectRecord<?> record, DataWriter out) {
        out.text(record.topic());
        out.optionalInt(record.kafkaPartition());
        out.optionalLong(record.timestamp());
        out.data(record.keySchema(), record.key());
        out.data(record.valueSchema(), record.value());
        out.count(record.headers().size());
        for (Header header : record.headers()) {
            out.text(header.key());
            out.data(header.schema(), header.value());
        }
    }
}
