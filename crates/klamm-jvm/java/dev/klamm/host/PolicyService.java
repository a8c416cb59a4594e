package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.connect.errors.ConnectException;

/**
 * The replication policy and the filters of one flow. It calls them by reflection, so that a host without MirrorMaker's
 * jars still compiles.
 */
final class PolicyService implements Service {
    private static final String PACKAGE = "org.apache.kafka.connect.mirror.";
    /** By the setting that names the class. */
    private static final Map<String, String> INTERFACES = Map.of(
            "replication.policy.class", "ReplicationPolicy",
            "topic.filter.class", "TopicFilter",
            "group.filter.class", "GroupFilter",
            "config.property.filter.class", "ConfigPropertyFilter");
    private static final Set<String> MAY_GIVE_NULL = Set.of("topicSource", "upstreamTopic");

    private final Plugins plugins;
    private final JsonNode args;
    private final Map<String, Built> built = new HashMap<>();

    private record Built(Class<?> type, Configured<?> instance) {}

    PolicyService(Plugins plugins, JsonNode args) {
        this.plugins = plugins;
        this.args = args;
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        if (op.equals("load")) {
            load(request.json().asText());
            return Message.EMPTY;
        }
        ArrayNode answers = Json.MAPPER.createArrayNode();
        for (JsonNode question : request.json()) {
            List<String> arguments = new ArrayList<>();
            question.path(2).forEach(argument -> arguments.add(argument.asText()));
            answers.add(answer(question.path(0).asText(), question.path(1).asText(), arguments));
        }
        return Message.of(answers);
    }

    private String answer(String setting, String name, List<String> arguments) throws Exception {
        Built own = load(setting);
        Class<?>[] types = new Class<?>[arguments.size()];
        Arrays.fill(types, String.class);
        Method method = own.type().getMethod(name, types);
        Object answer;
        try {
            answer = own.instance().call(plugin -> method.invoke(plugin, arguments.toArray()));
        } catch (InvocationTargetException e) {
            throw new ConnectException(call(setting, name, arguments) + " threw " + e.getCause(), e.getCause());
        }
        if (answer == null && !MAY_GIVE_NULL.contains(name)) {
            throw new ConnectException(call(setting, name, arguments) + " returned null");
        }
        return answer == null ? null : answer.toString();
    }

    private static String call(String setting, String name, List<String> arguments) {
        return name + "(" + String.join(", ", arguments) + ") of " + setting;
    }

    private Built load(String setting) throws Exception {
        if (!built.containsKey(setting)) {
            Class<?> type;
            try {
                type = Class.forName(PACKAGE + INTERFACES.get(setting));
            } catch (ClassNotFoundException e) {
                throw new ConnectException("Kafka's jars lack connect-mirror or connect-mirror-client", e);
            }
            built.put(setting, new Built(type, build(type, setting)));
        }
        return built.get(setting);
    }

    private <T> Configured<T> build(Class<T> type, String setting) throws Exception {
        Map<String, String> settings = Json.settings(args.path("settings"));
        return new Configured<>(plugins.create(type, settings.get(setting), null, null), args, own -> {
            if (own instanceof Configurable configurable) {
                configurable.configure(settings);
            }
        });
    }

    @Override
    public void close() throws Exception {
        for (Built own : built.values()) {
            own.instance().close();
        }
    }
}
