package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.HashMap;
import java.util.Map;

/** The host's own use of JSON. */
final class Json {
    static final ObjectMapper MAPPER = new ObjectMapper();

    private Json() {}

    /** A new map, which a plugin may change. */
    static Map<String, String> settings(JsonNode object) {
        Map<String, String> settings = new HashMap<>();
        object.properties().forEach(entry -> settings.put(entry.getKey(), entry.getValue().textValue()));
        return settings;
    }

    /** The settings whose keys start with the prefix, without it. */
    static Map<String, String> under(Map<String, String> settings, String prefix) {
        Map<String, String> own = new HashMap<>();
        settings.forEach((key, value) -> {
            if (key.startsWith(prefix)) {
                own.put(key.substring(prefix.length()), value);
            }
        });
        return own;
    }
}
