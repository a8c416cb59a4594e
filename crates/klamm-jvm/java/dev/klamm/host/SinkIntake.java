package dev.klamm.host;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.runtime.InternalSinkRecord;
import org.apache.kafka.connect.runtime.errors.ProcessingContext;
import org.apache.kafka.connect.sink.SinkRecord;

/**
 * Takes the records of a {@code put} through the chain.
 *
 * <p>After a retriable error the worker sends the batch again, less the partitions that were rewound or revoked
 * meanwhile. No record then meets the chain twice: a transform may have state, and a dead letter must not repeat.
 */
final class SinkIntake {
    /** What became of a record. {@code record} is null if it was dropped, skipped or refused. */
    private record Outcome(ConsumerRecord<byte[], byte[]> original, SinkRecord record, boolean isRefused) {
    }

    /** The timestamp tells a record from one at its offset in a topic that was created anew. */
    private record Identity(String topic, int partition, long offset, long timestamp) {
        static Identity of(ConsumerRecord<?, ?> record) {
            return new Identity(record.topic(), record.partition(), record.offset(), record.timestamp());
        }
    }

    private final Chain chain;
    private final Peer peer;
    private List<Outcome> untaken = List.of();

    SinkIntake(Chain chain, Peer peer) {
        this.chain = chain;
        this.peer = peer;
    }

    /** The records for the task, up to the first whose failure the worker does not tolerate. */
    List<SinkRecord> prepare(List<ConsumerRecord<byte[], byte[]>> batch) {
        Map<Identity, Outcome> known = new HashMap<>();
        untaken.forEach(outcome -> known.put(Identity.of(outcome.original()), outcome));
        untaken = new ArrayList<>(batch.size());
        List<SinkRecord> records = new ArrayList<>(batch.size());
        for (ConsumerRecord<byte[], byte[]> original : batch) {
            Outcome earlier = known.isEmpty() ? null : known.get(Identity.of(original));
            Outcome outcome = earlier == null ? convert(original) : earlier;
            untaken.add(outcome);
            if (outcome.isRefused()) {
                break;
            }
            if (outcome.record() != null) {
                records.add(outcome.record());
            }
        }
        return records;
    }

    /** The task has taken the last batch. */
    void forget() {
        untaken = List.of();
    }

    private Outcome convert(ConsumerRecord<byte[], byte[]> original) {
        try {
            SinkRecord record = chain.transform(chain.deserialize(original));
            if (record != null) {
                record = new InternalSinkRecord(new ProcessingContext<>(original), record);
            }
            return new Outcome(original, record, false);
        } catch (CancellationException stopped) {
            // The batch stays for the next start, and the task can still flush the earlier ones.
            throw new RetriableException(stopped.getMessage(), stopped);
        } catch (Chain.Failure failure) {
            boolean isTolerated = peer.ask("skip", SinkWire.letter(original, failure)).json().asBoolean();
            return new Outcome(original, null, !isTolerated);
        }
    }
}
