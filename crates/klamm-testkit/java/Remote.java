import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.connect.mirror.Heartbeat;
import org.apache.kafka.connect.mirror.MirrorClient;
import org.apache.kafka.connect.mirror.RemoteClusterUtils;

/**
 * MirrorMaker's client library. Each line is a JSON object with the {@code call}, the client's
 * {@code settings} and its arguments, and is answered with {@code ok} or {@code error}.
 */
public final class Remote {
    private static final ObjectMapper JSON = new ObjectMapper();

    private Remote() {}

    public static void main(String[] arguments) throws Exception {
        PrintStream replies = System.out;
        System.setOut(System.err);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Map<String, Object> reply;
            try {
                reply = Map.of("ok", answer(JSON.readTree(line)));
            } catch (Exception e) {
                reply = Map.of("error", e.toString());
            }
            replies.println(JSON.writeValueAsString(reply));
            replies.flush();
        }
    }

    private static Object answer(JsonNode request) throws Exception {
        Map<String, Object> settings = new HashMap<>();
        request.path("settings").properties().forEach(entry -> settings.put(entry.getKey(), entry.getValue().asText()));
        String alias = request.path("alias").asText();
        return switch (request.path("call").asText()) {
            case "heartbeat" -> heartbeat(request);
            case "heartbeatTopics" -> new TreeSet<>(RemoteClusterUtils.heartbeatTopics(settings));
            case "remoteTopics" -> {
                try (var client = new MirrorClient(settings)) {
                    yield new TreeSet<>(client.remoteTopics(alias));
                }
            }
            case "replicationHops" -> RemoteClusterUtils.replicationHops(settings, alias);
            case "translateOffsets" -> RemoteClusterUtils
                    .translateOffsets(settings, alias, request.path("group").asText(), Duration.ofSeconds(60))
                    .entrySet().stream()
                    .map(entry -> List.<Object>of(entry.getKey().topic(), entry.getKey().partition(),
                            entry.getValue().offset(), entry.getValue().metadata()))
                    .toList();
            case "upstreamClusters" -> new TreeSet<>(RemoteClusterUtils.upstreamClusters(settings));
            default -> throw new IllegalArgumentException(request.toString());
        };
    }

    private static List<Object> heartbeat(JsonNode request) throws Exception {
        byte[] key = JSON.treeToValue(request.get("key"), byte[].class);
        byte[] value = JSON.treeToValue(request.get("value"), byte[].class);
        var beat = Heartbeat.deserializeRecord(new ConsumerRecord<>("heartbeats", 0, 0, key, value));
        return List.of(beat.sourceClusterAlias(), beat.targetClusterAlias(), beat.timestamp());
    }
}
