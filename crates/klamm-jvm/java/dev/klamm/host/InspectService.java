package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.connect.connector.Connector;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Has a fresh plugin describe and judge its settings. A ConfigDef holds code, so only its results can cross. */
final class InspectService implements Service {
    private final Plugins plugins;
    private final String connectorClass;

    InspectService(Plugins plugins, JsonNode args) {
        this.plugins = plugins;
        this.connectorClass = args.path("connectorClass").textValue();
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        JsonNode json = request.json();
        Class<?> type = Kind.of(json.path("kind").asText()).type();
        Map<String, String> settings = json.hasNonNull("settings") ? Json.settings(json.get("settings")) : null;
        Plugin<?> plugin = plugins.create(
                type, json.path("class").asText(), connectorClass, json.path("version").textValue());
        return Message.of(plugin.call(instance -> {
            ConfigDef definition = definition(instance);
            List<ConfigValue> values = settings == null ? List.of() : judge(instance, definition, settings);
            return Definitions.describe(definition, values);
        }));
    }

    private static ConfigDef definition(Object plugin) {
        if (plugin instanceof Connector connector) {
            return required(connector.config(), plugin, "config");
        } else if (plugin instanceof Transformation<?> transformation) {
            return required(transformation.config(), plugin, "config");
        } else if (plugin instanceof Predicate<?> predicate) {
            return required(predicate.config(), plugin, "config");
        }
        // Converters did not always have to describe themselves.
        ConfigDef own = plugin instanceof Converter converter
                ? converter.config()
                : ((HeaderConverter) plugin).config();
        return own == null ? new ConfigDef() : own;
    }

    private static List<ConfigValue> judge(Object plugin, ConfigDef definition, Map<String, String> settings) {
        if (plugin instanceof Connector connector) {
            Config config = required(connector.validate(settings), plugin, "validate");
            return config.configValues();
        }
        return definition.validate(settings);
    }

    private static <T> T required(T result, Object plugin, String method) {
        if (result == null) {
            throw new ConnectException(plugin.getClass().getName() + "." + method + "() must not return null");
        }
        return result;
    }
}
