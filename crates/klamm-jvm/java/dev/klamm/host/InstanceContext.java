package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkConnectorContext;
import org.apache.kafka.connect.source.SourceConnectorContext;
import org.apache.kafka.connect.storage.OffsetStorageReader;

/** The context of a connector of either kind. Any thread may call it. */
final class InstanceContext implements SourceConnectorContext, SinkConnectorContext, OffsetStorageReader {
    private final Peer peer;
    private final PluginMetrics metrics;

    InstanceContext(Peer peer, PluginMetrics metrics) {
        this.peer = peer;
        this.metrics = metrics;
    }

    @Override
    public void requestTaskReconfiguration() {
        peer.tell("reconfigure", Message.EMPTY);
    }

    @Override
    public void raiseError(Exception error) {
        peer.tell("fail", Message.of(Errors.describe(error)));
    }

    @Override
    public PluginMetrics pluginMetrics() {
        return metrics;
    }

    @Override
    public OffsetStorageReader offsetStorageReader() {
        return this;
    }

    @Override
    public <T> Map<String, Object> offset(Map<String, T> partition) {
        return offsets(Collections.singletonList(partition)).get(partition);
    }

    @Override
    public <T> Map<Map<String, T>, Map<String, Object>> offsets(Collection<Map<String, T>> partitions) {
        Map<Map<String, T>, Map<String, Object>> offsets = new HashMap<>();
        List<Map<String, T>> ordered = new ArrayList<>(partitions);
        // Stored keys are compared as bytes, so they must come from the converter that wrote them.
        try (JsonConverter converter = new JsonConverter()) {
            converter.configure(Map.of("schemas.enable", "false"), true);
            List<String> keys = ordered.stream()
                    .map(partition -> converter.fromConnectData(null, null, partition))
                    .map(key -> key == null ? "null" : new String(key, StandardCharsets.UTF_8))
                    .toList();
            JsonNode stored = peer.ask("offsets", Message.of(keys)).json();
            for (int i = 0; i < ordered.size(); i++) {
                offsets.put(ordered.get(i), decode(converter, stored.get(i).textValue()));
            }
        }
        return offsets;
    }

    private static Map<String, Object> decode(JsonConverter converter, String text) {
        Object value = text == null
                ? null
                : converter.toConnectData(null, text.getBytes(StandardCharsets.UTF_8)).value();
        if (!(value instanceof Map<?, ?> fields)) {
            return null;
        }
        Map<String, Object> offset = new HashMap<>();
        fields.forEach((name, field) -> offset.put((String) name, field));
        return offset;
    }
}
