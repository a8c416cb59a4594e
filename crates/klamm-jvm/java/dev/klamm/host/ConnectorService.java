package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.metrics.internals.PluginMetricsImpl;
import org.apache.kafka.connect.connector.Connector;
import org.apache.kafka.connect.runtime.TaskConfig;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.source.ConnectorTransactionBoundaries;
import org.apache.kafka.connect.source.SourceConnector;

/** One instance of a connector: either one that runs, or one that answers a single question. */
final class ConnectorService implements Service {
    private final Peer peer;
    private final String name;
    private final Plugin<Connector> connector;
    private PluginMetricsImpl metrics;
    private boolean needsStop;

    ConnectorService(Peer peer, Plugins plugins, JsonNode args) {
        this.peer = peer;
        this.name = args.path("connector").textValue();
        String type = args.path("class").asText();
        this.connector = plugins.create(Connector.class, type, type, null);
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        Map<String, String> settings = Json.settings(request.json().path("settings"));
        JsonNode offsets = request.json().path("offsets");
        return connector.call(own -> switch (op) {
            case "start" -> start(own, settings);
            case "tasks" -> tasks(own, request.json().path("max").asInt());
            case "exactlyOnce" -> Message.of(String.valueOf(((SourceConnector) own).exactlyOnceSupport(settings)));
            case "definesTransactions" -> Message.of(((SourceConnector) own).canDefineTransactionBoundaries(settings)
                    == ConnectorTransactionBoundaries.SUPPORTED);
            case "alterSource" -> Message.of(((SourceConnector) own).alterOffsets(settings, sourceOffsets(offsets)));
            case "alterSink" -> Message.of(((SinkConnector) own).alterOffsets(settings, sinkOffsets(offsets)));
            default -> throw new IllegalArgumentException(op);
        });
    }

    private Message start(Connector own, Map<String, String> settings) {
        metrics = Metrics.of(name, null);
        own.initialize(new InstanceContext(peer, metrics));
        // A start that fails may have opened something.
        needsStop = true;
        own.start(settings);
        return Message.EMPTY;
    }

    private static Message tasks(Connector own, int max) {
        String taskClass = own.taskClass().getName();
        List<Map<String, String>> configs = own.taskConfigs(max);
        ArrayNode tasks = Json.MAPPER.createArrayNode();
        for (Map<String, String> config : configs) {
            Map<String, String> task = new HashMap<>(config);
            task.put(TaskConfig.TASK_CLASS_CONFIG, taskClass);
            task.forEach(tasks.addObject()::put);
        }
        return Message.of(tasks);
    }

    private static Map<Map<String, ?>, Map<String, ?>> sourceOffsets(JsonNode changes) {
        Map<Map<String, ?>, Map<String, ?>> offsets = new HashMap<>();
        changes.forEach(change -> offsets.put(fields(change.get(0)), fields(change.get(1))));
        return offsets;
    }

    /** As from a Java worker's REST API, a small whole number arrives as an Integer. */
    private static Map<String, ?> fields(JsonNode json) {
        return Json.MAPPER.convertValue(
                json, Json.MAPPER.getTypeFactory().constructMapType(HashMap.class, String.class, Object.class));
    }

    private static Map<TopicPartition, Long> sinkOffsets(JsonNode changes) {
        Map<TopicPartition, Long> offsets = new HashMap<>();
        for (JsonNode change : changes) {
            TopicPartition partition = new TopicPartition(change.get(0).asText(), change.get(1).asInt());
            offsets.put(partition, change.get(2).isNull() ? null : change.get(2).asLong());
        }
        return offsets;
    }

    @Override
    public void close() throws Exception {
        try {
            if (needsStop) {
                connector.run(Connector::stop);
            }
        } finally {
            if (metrics != null) {
                metrics.close();
            }
        }
    }
}
