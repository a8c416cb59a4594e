import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Filter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/**
 * Runs Kafka's converters, transforms and predicates. Each line of JSON gets one line of JSON in reply. What a
 * plugin throws is part of the reply, and a malformed request ends the program.
 */
final class Plugins {
    private Plugins() {}

    public static void main(String[] arguments) throws Exception {
        PrintStream replies = System.out;
        System.setOut(System.err);
        var mapper = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            JsonNode request = mapper.readTree(line);
            JsonNode reply = switch (request.get("do").textValue()) {
                case "run" -> run(request);
                case "describe" -> describe(build(request));
                case "list" -> list();
                default -> throw new IllegalArgumentException(line);
            };
            replies.write(mapper.writeValueAsBytes(reply));
            replies.println();
            replies.flush();
        }
    }

    private static Object build(JsonNode request) throws ReflectiveOperationException {
        return Class.forName(request.get("class").textValue()).getConstructor().newInstance();
    }

    private static JsonNode run(JsonNode request) throws Exception {
        Object plugin = build(request);
        String role = request.get("role").textValue();
        Map<String, String> settings = new HashMap<>();
        request.get("settings").properties().forEach(own -> settings.put(own.getKey(), own.getValue().textValue()));
        ArrayNode outcomes = Tagged.JSON.arrayNode();
        JsonNode configured = attempt(() -> {
            if (role.equals("key") || role.equals("value")) {
                ((Converter) plugin).configure(settings, role.equals("key"));
            } else {
                if (role.equals("header")) {
                    settings.put("converter.type", "header");
                }
                ((Configurable) plugin).configure(settings);
            }
            return outcomes;
        });
        if (configured.has("ok")) {
            for (JsonNode call : request.get("calls")) {
                outcomes.add(attempt(prepare(plugin, role, call)));
            }
        }
        return configured;
    }

    private static Callable<JsonNode> prepare(Object plugin, String role, JsonNode call) throws Exception {
        boolean header = role.equals("header");
        if (call.has("serialize")) {
            SchemaAndValue data = Tagged.readData(call.get("serialize"));
            return () -> {
                byte[] bytes = header
                    ? ((HeaderConverter) plugin).fromConnectHeader("topic", "name", data.schema(), data.value())
                    : ((Converter) plugin).fromConnectData("topic", data.schema(), data.value());
                return bytes == null ? null : Tagged.JSON.textNode(Tagged.HEX.formatHex(bytes));
            };
        }
        if (call.has("deserialize")) {
            String hex = call.get("deserialize").textValue();
            byte[] bytes = hex == null ? null : Tagged.HEX.parseHex(hex);
            return () -> {
                SchemaAndValue data = header
                    ? ((HeaderConverter) plugin).toConnectHeader("topic", "name", bytes)
                    : ((Converter) plugin).toConnectData("topic", bytes);
                // The header `null` gives no object at all, which a worker takes for a null without a schema.
                return data == null ? Tagged.writeData(null, null) : Tagged.writeData(data.schema(), data.value());
            };
        }
        ConnectRecord<?> record = Tagged.readRecord(call.get("record"));
        return () -> pass(plugin, record);
    }

    @SuppressWarnings("unchecked")
    private static <R extends ConnectRecord<R>> JsonNode pass(Object plugin, ConnectRecord<R> record) {
        if (plugin instanceof Predicate) {
            return Tagged.JSON.booleanNode(((Predicate<R>) plugin).test((R) record));
        }
        R result = ((Transformation<R>) plugin).apply((R) record);
        return result == null ? null : Tagged.writeRecord(result);
    }

    private static JsonNode attempt(Callable<JsonNode> call) {
        try {
            return Tagged.JSON.objectNode().set("ok", call.call());
        } catch (Exception | StackOverflowError e) {
            return Tagged.JSON.objectNode().put("error", Tagged.wellFormed(e.toString()));
        }
    }

    private static JsonNode describe(Object plugin) throws ReflectiveOperationException {
        ArrayNode keys = Tagged.JSON.arrayNode();
        var definition = (ConfigDef) plugin.getClass().getMethod("config").invoke(plugin);
        for (ConfigDef.ConfigKey key : definition.configKeys().values()) {
            keys.addObject()
                .put("name", key.name)
                .put("type", key.type.name())
                .put("importance", key.importance.name())
                .put("required", !key.hasDefault())
                .put("default", key.hasDefault() ? ConfigDef.convertToString(key.defaultValue, key.type) : null);
        }
        return keys;
    }

    /** Every transform and predicate in the jar of transforms. */
    private static JsonNode list() throws Exception {
        ArrayNode names = Tagged.JSON.arrayNode();
        var location = Filter.class.getProtectionDomain().getCodeSource().getLocation();
        try (var jar = new JarFile(new File(location.toURI()))) {
            for (JarEntry entry : Collections.list(jar.entries())) {
                if (entry.getName().endsWith(".class")) {
                    Class<?> found = Class.forName(entry.getName().replace(".class", "").replace('/', '.'));
                    boolean fits = Transformation.class.isAssignableFrom(found)
                            || Predicate.class.isAssignableFrom(found);
                    if (fits && !Modifier.isAbstract(found.getModifiers())) {
                        names.add(found.getName());
                    }
                }
            }
        }
        return names;
    }
}
