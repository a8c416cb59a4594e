package sinks;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.runtime.InternalSinkRecord;
import org.apache.kafka.connect.runtime.WorkerSinkTaskContext;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Notes each call. A record's value is an order, which it obeys the first time that it sees the record. */
public final class ScribeTask extends SinkTask {
    private final Set<Long> obeyed = new HashSet<>();
    private final List<Future<Void>> reports = new ArrayList<>();
    private Path notes;
    private String from;
    private Thread thread;
    private SinkRecord retried;
    private SinkRecord kept;
    private TopicPartition paused;
    private boolean failsFlush;

    @Override
    public String version() {
        return "1.0";
    }

    @Override
    public void start(Map<String, String> settings) {
        notes = Path.of(settings.get("notes"));
        from = settings.get("from");
        thread = Thread.currentThread();
        note("start " + thread.getName() + " configs=" + context.configs().equals(settings)
            + " metrics=" + (context.pluginMetrics() != null)
            + " reporter=" + (context.errantRecordReporter() != null));
        noteRefusal(() -> context.pause(new TopicPartition("other", 0)));
        noteRefusal(() -> consumer().commitSync());
    }

    @Override
    public void open(Collection<TopicPartition> partitions) {
        ConsumerGroupMetadata group = consumer().groupMetadata();
        note("open " + partitions.size() + " of " + context.assignment().size() + " in " + group.groupId()
            + " seated=" + (group.generationId() > 0 && !group.memberId().isEmpty()));
        if (from != null) {
            partitions.forEach(partition -> context.offset(partition, Long.parseLong(from)));
            from = null;
        }
    }

    @Override
    public void put(Collection<SinkRecord> records) {
        if (records.isEmpty()) {
            idle();
        }
        for (SinkRecord record : records) {
            if (obeyed.add(record.originalKafkaOffset())) {
                obey(record);
            } else if (retried != null && retried.kafkaOffset() == record.kafkaOffset()) {
                note("again same=" + (retried == record));
                retried = null;
            }
        }
        records.forEach(record -> note("put " + record.originalKafkaOffset() + " " + record.value()));
    }

    @Override
    public void flush(Map<TopicPartition, OffsetAndMetadata> offsets) {
        if (failsFlush) {
            failsFlush = false;
            throw new ConnectException("cannot flush");
        }
        note("flush " + offsets.values().stream().map(OffsetAndMetadata::offset).sorted().toList()
            + " pending=" + reports.stream().filter(report -> !report.isDone()).count());
    }

    /** Goes back to the committed offsets, as Iceberg's sink does. */
    @Override
    public void close(Collection<TopicPartition> partitions) {
        Consumer<?, ?> consumer = consumer();
        List<Long> committed = new ArrayList<>();
        consumer.committed(consumer.assignment()).forEach((partition, at) -> {
            if (at != null) {
                consumer.seek(partition, at.offset());
                committed.add(at.offset());
            }
        });
        note("close " + partitions.size() + " committed=" + committed);
    }

    @Override
    public void stop() {
        note("stop");
    }

    private void obey(SinkRecord record) {
        TopicPartition partition = new TopicPartition(record.originalTopic(), record.originalKafkaPartition());
        switch (String.valueOf(record.value())) {
            case "describe" -> note("record " + record.topic() + " from " + partition + " " + record.timestampType()
                + " epoch=" + ((InternalSinkRecord) record).context().original().leaderEpoch().orElse(null)
                + " key=" + record.key() + " header=" + record.headers().lastWithName("h").value());
            case "retry" -> {
                retried = record;
                context.timeout(20);
                throw new RetriableException("not yet");
            }
            case "throw" -> throw new IllegalStateException("a constraint is broken");
            case "commit" -> context.requestCommit();
            case "unflushable" -> {
                failsFlush = true;
                context.requestCommit();
            }
            case "pause" -> {
                paused = partition;
                context.pause(partition);
                context.timeout(20);
            }
            case "report" -> {
                await(context.errantRecordReporter().report(record, new IllegalArgumentException("at once")));
                note("stored");
            }
            case "keep" -> {
                kept = record;
                context.timeout(20);
            }
            case "rebuild" -> reports.add(context.errantRecordReporter().report(
                new SinkRecord(record.topic(), 0, null, null, null, "rebuilt", record.kafkaOffset()),
                new IllegalArgumentException("its own")));
            case "die" -> new Thread(() -> {
                while (!Files.exists(Path.of(notes + ".go"))) {
                    LockSupport.parkNanos(10_000_000);
                }
                Runtime.getRuntime().halt(3);
            }).start();
            default -> {
            }
        }
    }

    private void idle() {
        if (kept != null) {
            reports.add(await(CompletableFuture.supplyAsync(
                () -> context.errantRecordReporter().report(kept, new IllegalArgumentException("later")))));
            kept = null;
            context.requestCommit();
        }
        if (paused != null && Files.exists(Path.of(notes + ".go"))) {
            note("resume");
            context.resume(paused);
            paused = null;
        } else if (paused != null) {
            context.timeout(20);
        }
    }

    private Consumer<?, ?> consumer() {
        try {
            Field field = WorkerSinkTaskContext.class.getDeclaredField("consumer");
            field.setAccessible(true);
            return (Consumer<?, ?>) field.get(context);
        } catch (ReflectiveOperationException error) {
            throw new ConnectException(error);
        }
    }

    private static <T> T await(Future<T> future) {
        try {
            return future.get();
        } catch (InterruptedException | ExecutionException error) {
            throw new ConnectException(error);
        }
    }

    private void noteRefusal(Runnable call) {
        try {
            call.run();
        } catch (RuntimeException error) {
            note("refused " + error);
        }
    }

    private void note(String line) {
        if (Thread.currentThread() != thread || thread.getContextClassLoader() != getClass().getClassLoader()) {
            throw new IllegalStateException("the wrong thread or class loader for " + line);
        }
        try {
            Files.writeString(notes, line + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
