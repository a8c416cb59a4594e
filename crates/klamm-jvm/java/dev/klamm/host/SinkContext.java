package dev.klamm.host;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.runtime.WorkerSinkTaskContext;
import org.apache.kafka.connect.sink.ErrantRecordReporter;

/**
 * A sink task's link to its worker, for any thread. It extends Connect's own class, whose fields some sinks read.
 *
 * <p>A request that is made during a call reaches the worker before that call's reply, and so before the next record.
 */
final class SinkContext extends WorkerSinkTaskContext {
    private final Peer peer;
    private final SinkConsumer consumer;
    private final Map<String, String> settings;
    private final ErrantRecordReporter reporter;
    private final PluginMetrics metrics;

    /** {@code reporter} is null if the connector has neither a dead-letter topic nor an error log. */
    SinkContext(Peer peer, SinkConsumer consumer, Map<String, String> settings, ErrantRecordReporter reporter,
            PluginMetrics metrics) {
        super(consumer.proxy(), null, null);
        this.peer = peer;
        this.consumer = consumer;
        this.settings = settings;
        this.reporter = reporter;
        this.metrics = metrics;
    }

    /** Any change of its settings restarts a task, so those of its start are current. */
    @Override
    public Map<String, String> configs() {
        return new HashMap<>(settings);
    }

    @Override
    public void offset(Map<TopicPartition, Long> offsets) {
        offsets.forEach((partition, offset) -> {
            if (offset != null) {
                offset(partition, offset);
            }
        });
    }

    @Override
    public void offset(TopicPartition partition, long offset) {
        consumer.seek(partition, offset);
    }

    @Override
    public void timeout(long timeoutMs) {
        if (timeoutMs > 0) {
            peer.tell("timeout", Message.of(timeoutMs));
        }
    }

    @Override
    public Set<TopicPartition> assignment() {
        return consumer.assignment();
    }

    @Override
    public void pause(TopicPartition... partitions) {
        consumer.setPaused(List.of(partitions), true);
    }

    @Override
    public void resume(TopicPartition... partitions) {
        consumer.setPaused(List.of(partitions), false);
    }

    @Override
    public void requestCommit() {
        peer.tell("commit", Message.EMPTY);
    }

    @Override
    public ErrantRecordReporter errantRecordReporter() {
        return reporter;
    }

    @Override
    public PluginMetrics pluginMetrics() {
        return metrics;
    }

    @Override
    public String toString() {
        return "the context of a sink task with " + assignment();
    }
}
