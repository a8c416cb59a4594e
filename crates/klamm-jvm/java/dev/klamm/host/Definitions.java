package dev.klamm.host;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.common.config.types.Password;

/** A ConfigDef and its findings, as JSON. */
final class Definitions {
    private Definitions() {
    }

    static ObjectNode describe(ConfigDef definition, List<ConfigValue> values) {
        ObjectNode json = Json.MAPPER.createObjectNode();
        ArrayNode keys = json.putArray("definitions");
        definition.configKeys().values().forEach(key -> describe(key, keys.addObject()));
        ArrayNode findings = json.putArray("findings");
        for (ConfigValue value : values) {
            // ConfigDef.validate yields null for a dependent that nothing defines.
            if (value != null) {
                describe(value, definition.configKeys().get(value.name()), findings.addObject());
            }
        }
        return json;
    }

    private static void describe(ConfigDef.ConfigKey key, ObjectNode json) {
        json.put("name", key.name)
                .put("type", String.valueOf(key.type))
                .put("required", !key.hasDefault())
                .put("default", key.hasDefault() ? text(key.defaultValue, key) : null)
                .put("importance", String.valueOf(key.importance))
                .put("documentation", Objects.toString(key.documentation, ""))
                .put("group", Objects.toString(key.group, ""))
                .put("order", key.orderInGroup)
                .put("width", String.valueOf(key.width))
                .put("label", Objects.toString(key.displayName, key.name))
                .put("internal", key.internalConfig);
        addAll(json.putArray("dependents"), key.dependents, null);
    }

    private static void describe(ConfigValue value, ConfigDef.ConfigKey key, ObjectNode json) {
        json.put("name", value.name()).put("value", text(value.value(), key)).put("visible", value.visible());
        addAll(json.putArray("recommended"), value.recommendedValues(), key);
        addAll(json.putArray("errors"), value.errorMessages(), null);
    }

    private static void addAll(ArrayNode array, List<?> values, ConfigDef.ConfigKey key) {
        if (values != null) {
            values.forEach(value -> array.add(Objects.toString(text(value, key))));
        }
    }

    /** Goes by the value's class, since a connector's own validation need not yield the declared type. */
    private static String text(Object value, ConfigDef.ConfigKey key) {
        if (value == null) {
            return null;
        } else if (key != null && key.type == ConfigDef.Type.PASSWORD) {
            return Password.HIDDEN;
        } else if (value instanceof List<?> list) {
            return list.stream().map(String::valueOf).collect(Collectors.joining(","));
        }
        return value instanceof Class<?> type ? type.getName() : value.toString();
    }
}
