package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.TimestampType;

/** How a sink's records, partitions and offsets cross. The other half is {@code sink/wire.rs}. */
final class SinkWire {
    private static final TimestampType[] TIMESTAMP_TYPES = {
        TimestampType.NO_TIMESTAMP_TYPE, TimestampType.CREATE_TIME, TimestampType.LOG_APPEND_TIME,
    };

    private SinkWire() {
    }

    /** Reads the records of one {@code put}, which come in runs of one partition and one leader epoch. */
    static List<ConsumerRecord<byte[], byte[]>> records(ByteBuffer in) {
        List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
        while (in.hasRemaining()) {
            String topic = Wire.text(in);
            int partition = in.getInt();
            Optional<Integer> epoch = Optional.of(in.getInt()).filter(known -> known >= 0);
            TimestampType type = TIMESTAMP_TYPES[in.get()];
            for (int left = in.getInt(); left > 0; left--) {
                long offset = in.getLong();
                long timestamp = in.getLong();
                byte[] key = Wire.bytes(in);
                byte[] value = Wire.bytes(in);
                RecordHeaders headers = new RecordHeaders();
                for (int count = in.getInt(); count > 0; count--) {
                    headers.add(Wire.text(in), Wire.bytes(in));
                }
                records.add(new ConsumerRecord<>(
                    topic, partition, offset, timestamp, type, size(key), size(value), key, value, headers, epoch));
            }
        }
        return records;
    }

    /** A record that is given up on, and why. */
    static Message letter(ConsumerRecord<byte[], byte[]> record, Throwable error) {
        Wire.Out out = new Wire.Out();
        out.text(record.topic());
        out.int32(record.partition());
        out.int64(record.offset());
        out.int64(record.timestamp());
        out.bytes(record.key());
        out.bytes(record.value());
        Header[] headers = record.headers().toArray();
        out.int32(headers.length);
        for (Header header : headers) {
            out.text(header.key());
            out.bytes(header.value());
        }
        return Message.of(Errors.describe(error), out.finish());
    }

    static int size(byte[] bytes) {
        return bytes == null ? ConsumerRecord.NULL_SIZE : bytes.length;
    }

    static List<TopicPartition> partitions(JsonNode list) {
        List<TopicPartition> partitions = new ArrayList<>();
        list.forEach(entry -> partitions.add(partition(entry)));
        return partitions;
    }

    static Map<TopicPartition, OffsetAndMetadata> offsets(JsonNode list) {
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        list.forEach(entry -> offsets.put(partition(entry), new OffsetAndMetadata(entry.path("offset").asLong())));
        return offsets;
    }

    static Message of(Collection<TopicPartition> partitions) {
        ArrayNode list = Json.MAPPER.createArrayNode();
        partitions.forEach(partition -> add(list, partition));
        return Message.of(list);
    }

    /** Entries without an offset are left out. */
    static Message of(Map<TopicPartition, OffsetAndMetadata> offsets) {
        ArrayNode list = Json.MAPPER.createArrayNode();
        offsets.forEach((partition, offset) -> {
            if (offset != null) {
                add(list, partition).put("offset", offset.offset());
            }
        });
        return Message.of(list);
    }

    private static TopicPartition partition(JsonNode entry) {
        return new TopicPartition(entry.path("topic").asText(), entry.path("partition").asInt());
    }

    private static ObjectNode add(ArrayNode list, TopicPartition partition) {
        return list.addObject().put("topic", partition.topic()).put("partition", partition.partition());
    }
}
