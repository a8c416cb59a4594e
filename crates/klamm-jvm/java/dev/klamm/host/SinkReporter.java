package dev.klamm.host;

import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.runtime.InternalSinkRecord;
import org.apache.kafka.connect.sink.ErrantRecordReporter;
import org.apache.kafka.connect.sink.SinkRecord;

/**
 * Hands the worker the records that a task gives up on, from any thread.
 *
 * <p>A record carries the bytes that it was made from, so nothing is kept here for reports that may never come.
 * The worker has a report before {@link #report} returns, and lets no commit pass it from then on.
 */
final class SinkReporter implements ErrantRecordReporter {
    /** A report waits while this many bytes are queued behind those on their way to the broker. */
    private static final int QUEUED_BYTES = 2 << 20;

    private final Peer peer;
    private final Chain chain;
    private final ExecutorService waiter;
    /** Completes when the latest report is stored, and so all before it. */
    private CompletableFuture<Void> latest = CompletableFuture.completedFuture(null);
    /** The size of the reports that no request to store them covers yet. */
    private long queued;

    SinkReporter(Peer peer, Chain chain, String thread) {
        this.peer = peer;
        this.chain = chain;
        waiter = Executors.newSingleThreadExecutor(work -> {
            Thread own = new Thread(work, thread);
            own.setDaemon(true);
            return own;
        });
    }

    @Override
    public Future<Void> report(SinkRecord record, Throwable error) {
        Throwable cause = error == null ? new ConnectException("the task has given no cause") : error;
        Message letter = SinkWire.letter(original(record), cause);
        // A copy, since the task may cancel its future.
        return send(letter, letter.bytes().remaining() + letter.json().toString().length()).copy();
    }

    /** Waits until the futures of all reports so far are done. The worker knows of any that has failed. */
    void await() {
        CompletableFuture<Void> last;
        synchronized (this) {
            last = latest;
        }
        last.exceptionally(failure -> null).join();
    }

    void close() {
        waiter.shutdown();
    }

    private synchronized CompletableFuture<Void> send(Message letter, int size) {
        try {
            while (queued >= QUEUED_BYTES) {
                wait();
            }
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            throw new ConnectException("interrupted while the dead-letter topic is behind", interruption);
        }
        peer.ask("report", letter);
        if (queued == 0) {
            latest = CompletableFuture.runAsync(this::store, waiter);
        }
        queued += size;
        return latest;
    }

    private void store() {
        synchronized (this) {
            queued = 0;
            notifyAll();
        }
        peer.ask("store", Message.EMPTY);
    }

    /** A record that the task has built itself has no bytes yet. */
    private ConsumerRecord<byte[], byte[]> original(SinkRecord record) {
        if (record instanceof InternalSinkRecord delivered) {
            return delivered.context().original();
        }
        ProducerRecord<byte[], byte[]> bytes;
        try {
            bytes = chain.serialize(record);
        } catch (Chain.Failure failure) {
            throw new ConnectException("cannot convert the reported record", failure);
        }
        long timestamp = record.timestamp() == null ? ConsumerRecord.NO_TIMESTAMP : record.timestamp();
        return new ConsumerRecord<>(record.topic(), record.kafkaPartition(), record.kafkaOffset(), timestamp,
            record.timestampType(), SinkWire.size(bytes.key()), SinkWire.size(bytes.value()), bytes.key(),
            bytes.value(), bytes.headers(), Optional.empty());
    }
}
