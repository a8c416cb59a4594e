package dev.klamm.host;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.source.SourceTaskContext;
import org.apache.kafka.connect.source.TransactionContext;
import org.apache.kafka.connect.storage.OffsetStorageReader;

/** What a source task can ask of its worker, from any thread. */
final class SourceContext implements SourceTaskContext, OffsetStorageReader {
    private final Peer peer;
    private final Map<String, String> settings;
    private final TransactionContext transactions;
    private final PluginMetrics metrics;
    private final SourcePositions positions = new SourcePositions();

    /** {@code transactions} is null unless the task ends its own. */
    SourceContext(Peer peer, Map<String, String> settings, TransactionContext transactions, PluginMetrics metrics) {
        this.peer = peer;
        this.settings = new HashMap<>(settings);
        this.transactions = transactions;
        this.metrics = metrics;
    }

    /** A change of settings restarts the task, so those of its start are the current ones. */
    @Override
    public Map<String, String> configs() {
        return new HashMap<>(settings);
    }

    @Override
    public OffsetStorageReader offsetStorageReader() {
        return this;
    }

    @Override
    public TransactionContext transactionContext() {
        return transactions;
    }

    @Override
    public PluginMetrics pluginMetrics() {
        return metrics;
    }

    @Override
    public <T> Map<String, Object> offset(Map<String, T> partition) {
        return offsets(Collections.singletonList(partition)).get(partition);
    }

    @Override
    public <T> Map<Map<String, T>, Map<String, Object>> offsets(Collection<Map<String, T>> partitions) {
        List<Map<String, T>> asked = new ArrayList<>(partitions);
        Wire.Out out = new Wire.Out();
        out.int32(asked.size());
        synchronized (positions) {
            asked.forEach(partition -> out.bytes(positions.partition(partition)));
        }
        ByteBuffer stored = peer.ask("offsets", Message.of(Map.of(), out.finish())).bytes();
        Map<Map<String, T>, Map<String, Object>> offsets = new HashMap<>();
        synchronized (positions) {
            asked.forEach(partition -> offsets.put(partition, positions.read(Wire.bytes(stored))));
        }
        return offsets;
    }
}
