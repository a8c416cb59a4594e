package sources;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/**
 * Plays one line of the file {@code script} in each poll, and notes each call with its thread in {@code journal}.
 *
 * <p>A word in capitals is an order, and any other a record. A last {@code !} commits after it, and {@code ?} aborts.
 * Other files are switches: with {@code block} a poll waits for its line or for {@code stop}, with {@code deaf}
 * {@code commitRecord} waits, and with {@code broken} the start fails.
 */
public final class ScriptedTask extends SourceTask {
    private static final Map<String, String> PARTITION = Map.of("script", "main");
    private static final long START = System.currentTimeMillis() - 60_000;
    private static final long PAUSE_NANOS = 10_000_000;

    private final Set<SourceRecord> made =
            Collections.synchronizedSet(Collections.newSetFromMap(new IdentityHashMap<>()));
    private Path folder;
    private String topic;
    private int line;
    private volatile boolean stopped;

    @Override
    public String version() {
        return "1";
    }

    @Override
    public void start(Map<String, String> settings) {
        folder = Path.of(settings.get("folder"));
        topic = settings.get("topic");
        if (has("broken")) {
            throw new ConnectException("a scripted start");
        }
        line = stored();
        note("start after line " + line + " configs=" + context.configs().equals(settings) + " metrics="
                + (context.pluginMetrics() != null) + " transactions=" + (context.transactionContext() != null));
    }

    @Override
    public List<SourceRecord> poll() {
        List<String> script;
        while ((script = script()).size() <= line) {
            LockSupport.parkNanos(PAUSE_NANOS);
            if (stopped || !has("block")) {
                return null;
            }
        }
        String text = script.get(line++);
        note("poll " + text);
        List<SourceRecord> records = new ArrayList<>();
        for (String word : text.split(" ")) {
            play(word, records);
        }
        return records;
    }

    @Override
    public void commitRecord(SourceRecord record, RecordMetadata metadata) {
        while (has("deaf")) {
            LockSupport.parkNanos(PAUSE_NANOS);
        }
        boolean isOwn = made.remove(record);
        if (record.key() != null) {
            String place = metadata == null ? "nowhere" : metadata.partition() + "@" + metadata.offset();
            boolean fits = metadata == null
                    || (metadata.topic().equals(topic) && record.timestamp().equals(metadata.timestamp()));
            note("record " + record.value() + " " + (isOwn && fits ? place : "is wrong"));
        }
    }

    @Override
    public void commit() {
        note("commit sees line " + stored());
        throw new ConnectException("a failure that is only logged");
    }

    @Override
    public void stop() {
        stopped = true;
        note("stop");
    }

    private void play(String word, List<SourceRecord> records) {
        switch (word) {
            case "RETRY" -> throw new RetriableException("a scripted hiccup");
            case "THROW" -> throw new ConnectException("a scripted poll");
            case "COMMIT" -> context.transactionContext().commitTransaction();
            case "ABORT" -> context.transactionContext().abortTransaction();
            case "FORGET" -> records.add(new SourceRecord(PARTITION, null, topic, Schema.STRING_SCHEMA, word));
            case "THOUSAND" -> {
                for (int i = 0; i < 1000; i++) {
                    records.add(record(null, "x".repeat(600)));
                }
            }
            default -> {
                SourceRecord record = record("key", word.replaceAll("[!?]", ""));
                record.headers().addInt("line", line);
                records.add(record);
                if (word.endsWith("!")) {
                    context.transactionContext().commitTransaction(record);
                } else if (word.endsWith("?")) {
                    context.transactionContext().abortTransaction(record);
                }
            }
        }
    }

    private SourceRecord record(String key, String value) {
        Map<String, Object> offset = new LinkedHashMap<>();
        offset.put("line", line);
        offset.put("word", key == null ? null : value);
        if (value.equals("float")) {
            offset.put("ratio", 1e10);
        }
        Integer partition = value.startsWith("1") ? 1 : 0;
        SourceRecord record = new SourceRecord(
                PARTITION, offset, topic, partition, null, key, Schema.STRING_SCHEMA, value, START + line);
        made.add(record);
        return record;
    }

    private int stored() {
        Map<String, Object> offset = context.offsetStorageReader().offset(PARTITION);
        return offset == null ? 0 : ((Long) offset.get("line")).intValue();
    }

    private boolean has(String file) {
        return Files.exists(folder.resolve(file));
    }

    private List<String> script() {
        try {
            return Files.readAllLines(folder.resolve("script"));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private synchronized void note(String event) {
        Thread thread = Thread.currentThread();
        String loader = thread.getContextClassLoader() == getClass().getClassLoader() ? "" : " under another loader";
        try {
            String entry = thread.getName() + "|" + event + loader + "\n";
            Files.writeString(folder.resolve("journal"), entry, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
