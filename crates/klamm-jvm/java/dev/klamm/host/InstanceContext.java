package dev.klamm.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.metrics.PluginMetrics;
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
        SourcePositions positions = new SourcePositions();
        List<Map<String, T>> asked = new ArrayList<>(partitions);
        List<String> keys = asked.stream().map(own -> new String(positions.partition(own), UTF_8)).toList();
        JsonNode stored = peer.ask("offsets", Message.of(keys)).json();
        Map<Map<String, T>, Map<String, Object>> offsets = new HashMap<>();
        for (int i = 0; i < asked.size(); i++) {
            String text = stored.get(i).textValue();
            offsets.put(asked.get(i), positions.read(text == null ? null : text.getBytes(UTF_8)));
        }
        return offsets;
    }
}
