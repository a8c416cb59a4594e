package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.common.metrics.Monitorable;
import org.apache.kafka.common.metrics.internals.PluginMetricsImpl;

/** A plugin that serves a native connector, from its configuration to its closing. */
final class Configured<T> {
    /** The same class may be in use twice, and its metrics must not collide. */
    private static final AtomicLong INSTANCES = new AtomicLong();

    private final Plugin<T> plugin;
    private PluginMetricsImpl metrics;

    Configured(Plugin<T> plugin, JsonNode args, Plugin.Run<T> configure) throws Exception {
        this.plugin = plugin;
        try {
            plugin.run(own -> {
                configure.on(own);
                if (own instanceof Monitorable monitorable) {
                    metrics = Metrics.of(args.path("connector").textValue(), args.get("task"),
                            Map.of("class", plugin.className(), "instance", "" + INSTANCES.incrementAndGet()));
                    monitorable.withPluginMetrics(metrics);
                }
            });
        } catch (Exception e) {
            try {
                close();
            } catch (Exception later) {
                e.addSuppressed(later);
            }
            throw e;
        }
    }

    /** Builds the {@code class} that a service was opened for. */
    static <T> Plugin<T> create(Class<T> type, Plugins plugins, JsonNode args) {
        String connector = args.path("connectorClass").textValue();
        return plugins.create(type, args.path("class").asText(), connector, args.path("version").textValue());
    }

    /** The settings that a service was opened with, for its plugin alone. */
    static Map<String, String> config(JsonNode args) {
        return Json.settings(args.path("config"));
    }

    <R> R call(Plugin.Call<T, R> body) throws Exception {
        return plugin.call(body);
    }

    /** Handles one record. The worker may retry or skip it after an exception, but not after an Error. */
    <R> R step(String stage, Plugin.Call<T, R> body) throws Chain.Failure {
        try {
            return plugin.call(body);
        } catch (Exception e) {
            throw new Chain.Failure(stage, plugin.className(), e);
        }
    }

    void close() throws Exception {
        try {
            plugin.run(own -> {
                if (own instanceof AutoCloseable closeable) {
                    closeable.close();
                }
            });
        } finally {
            if (metrics != null) {
                metrics.close();
            }
        }
    }
}
