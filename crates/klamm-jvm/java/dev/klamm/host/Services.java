package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;

/** The services that the worker can open, by name. */
final class Services {
    private Services() {}

    static Service open(String name, Peer peer, Plugins plugins, JsonNode args) throws Exception {
        return switch (name) {
            case "" -> null;
            case "sink" -> new SinkService(peer, plugins, args);
            case "source" -> new SourceService(peer, plugins, args);
            case "discovery" -> new DiscoveryService();
            case "inspect" -> new InspectService(plugins, args);
            case "connector" -> new ConnectorService(peer, plugins, args);
            case "converter" -> new ConverterService(plugins, args);
            case "header-converter" -> new HeaderConverterService(plugins, args);
            case "transform" -> new TransformService(plugins, args);
            case "predicate" -> new PredicateService(plugins, args);
            case "provider" -> new ProviderService(plugins, args);
            case "policy" -> new PolicyService(plugins, args);
            default -> throw new IllegalArgumentException("there is no service " + name);
        };
    }
}
