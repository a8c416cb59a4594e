package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.LinkedHashSet;
import java.util.Set;
import org.apache.kafka.common.config.ConfigData;
import org.apache.kafka.common.config.provider.ConfigProvider;

/** A config provider, which outlives its look-ups. */
final class ProviderService implements Service {
    private final Configured<ConfigProvider> provider;

    ProviderService(Plugins plugins, JsonNode args) throws Exception {
        provider = new Configured<>(Configured.create(ConfigProvider.class, plugins, args), args,
                own -> own.configure(Configured.config(args)));
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        Set<String> keys = new LinkedHashSet<>();
        request.json().path("keys").forEach(key -> keys.add(key.asText()));
        String path = request.json().path("path").asText();
        ConfigData data = provider.call(own -> own.get(path, new LinkedHashSet<>(keys)));
        ObjectNode reply = Json.MAPPER.createObjectNode().put("ttl", data.ttl());
        ObjectNode values = reply.putObject("values");
        keys.forEach(key -> values.put(key, data.data().get(key)));
        return Message.of(reply);
    }

    @Override
    public void close() throws Exception {
        provider.close();
    }
}
