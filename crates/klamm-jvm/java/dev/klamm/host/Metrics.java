package dev.klamm.host;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.metrics.JmxReporter;
import org.apache.kafka.common.metrics.KafkaMetricsContext;
import org.apache.kafka.common.metrics.MetricConfig;
import org.apache.kafka.common.metrics.internals.PluginMetricsImpl;
import org.apache.kafka.common.utils.Time;

/** The registry behind {@code pluginMetrics()}. As in a Java worker, its metrics are MBeans of this JVM. */
final class Metrics {
    private static final org.apache.kafka.common.metrics.Metrics REGISTRY = new org.apache.kafka.common.metrics.Metrics(
            new MetricConfig(), List.of(new JmxReporter()), Time.SYSTEM, new KafkaMetricsContext("kafka.connect"));

    private Metrics() {}

    /** Close it with its plugin. {@code task} is null for a connector. */
    static PluginMetricsImpl of(String connector, Object task) {
        return of(connector, task, Map.of());
    }

    static PluginMetricsImpl of(String connector, Object task, Map<String, String> more) {
        Map<String, String> tags = new LinkedHashMap<>(Map.of("connector", String.valueOf(connector)));
        if (task != null) {
            tags.put("task", task.toString());
        }
        tags.putAll(more);
        return new PluginMetricsImpl(REGISTRY, tags);
    }
}
