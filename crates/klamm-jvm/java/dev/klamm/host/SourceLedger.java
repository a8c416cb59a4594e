package dev.klamm.host;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.source.SourceRecord;

/** The records that the target has not settled yet, in the order of their polls. Any thread may use it. */
final class SourceLedger {
    /** A record as the task made it, and what is known of it on the target. */
    static final class Entry {
        final SourceRecord record;
        long timestamp;
        int keyBytes;
        int valueBytes;
        /** Stays null if the record was filtered, or its failure tolerated. */
        RecordMetadata metadata;

        Entry(SourceRecord record) {
            this.record = record;
        }

        /** A guess at the memory that it holds. Structs take far more than their bytes. */
        long weight() {
            return RECORD_WEIGHT + (long) keyBytes + valueBytes;
        }
    }

    /** The next {@code count} records. It has no entries for a task that does not listen for them. */
    record Settled(int count, List<Entry> entries) {}

    private static final long RECORD_WEIGHT = 2 << 10;

    private final Queue<Entry> unsettled = new ArrayDeque<>();

    static long weight(List<Entry> entries) {
        long weight = 0;
        for (Entry entry : entries) {
            weight += entry.weight();
        }
        return weight;
    }

    synchronized void add(List<Entry> entries) {
        unsettled.addAll(entries);
    }

    /** Reads one lot from the worker: its size, and for each partition the ranges of records that are stored there. */
    synchronized Settled settle(ByteBuffer in) {
        int count = in.getInt();
        List<Entry> entries = new ArrayList<>();
        while (entries.size() < count && !unsettled.isEmpty()) {
            entries.add(unsettled.remove());
        }
        for (int partitions = in.getInt(); partitions > 0; partitions--) {
            TopicPartition partition = new TopicPartition(Wire.text(in), in.getInt());
            for (int ranges = in.getInt(); ranges > 0; ranges--) {
                int first = in.getInt();
                int length = in.getInt();
                long base = in.getLong();
                for (int i = 0; i < length; i++) {
                    Entry entry = entries.get(first + i);
                    entry.metadata =
                            new RecordMetadata(partition, base, i, entry.timestamp, entry.keyBytes, entry.valueBytes);
                }
            }
        }
        return new Settled(count, entries);
    }
}
