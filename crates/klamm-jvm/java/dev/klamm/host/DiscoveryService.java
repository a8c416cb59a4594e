package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.kafka.connect.components.Versioned;

/** Lists the plugins of one location at a time. It runs their code, so it has a JVM that may be thrown away. */
final class DiscoveryService implements Service {
    private static final String NO_VERSION = "undefined";

    private final Catalog kafka = new Catalog(null);

    @Override
    public Message call(String op, Message request) throws Exception {
        Survey survey = new Survey();
        switch (op) {
            case "kafka" -> kafka.entries().forEach(entry -> survey.add(entry.kind(), entry.name(), entry.version()));
            case "location" -> survey(request.json(), survey);
            case "halt" -> Runtime.getRuntime().halt(0);
            default -> throw new IllegalArgumentException(op);
        }
        return Message.of(survey.json);
    }

    private void survey(JsonNode request, Survey survey) throws IOException {
        String mode = request.path("mode").asText();
        Location location = new Location(request, kafka);
        Clashes.in(location, survey.unreadable::add).forEach(survey.clashes::add);
        // A scan initialises no class. Even where it is not wanted, it tells what the manifests leave out.
        Map<Kind, Set<String>> scanned = Scan.of(location);
        location.registerDrivers();
        for (Kind kind : Kind.values()) {
            Set<String> declared = Manifests.declared(location.loader(), kind.type());
            Set<String> found = scanned.getOrDefault(kind, Set.of());
            Set<String> all = new TreeSet<>(found);
            all.addAll(declared);
            for (String name : all) {
                boolean needsManifest = mode.equals("service_load") || kind == Kind.CONFIG_PROVIDER;
                if (needsManifest && !declared.contains(name)) {
                    survey.missed.add(name);
                } else if (survey.tryAdd(location, kind, name) && !declared.contains(name)) {
                    survey.undeclared.add(name);
                }
            }
        }
    }

    /** The reply. */
    private static final class Survey {
        private final ObjectNode json = Json.MAPPER.createObjectNode();
        private final ArrayNode plugins = json.putArray("plugins");
        private final ArrayNode undeclared = json.putArray("undeclared");
        private final ArrayNode missed = json.putArray("missed");
        private final ArrayNode unreadable = json.putArray("unreadable");
        private final ArrayNode clashes = json.putArray("clashes");

        void add(Kind kind, String name, String version) {
            plugins.addObject().put("kind", kind.label()).put("class", name).put("version", version);
        }

        /** Only an instance knows its version. Whatever it throws, even an Error, costs this class alone. */
        boolean tryAdd(Location location, Kind kind, String name) {
            try {
                Class<?> type = location.loader().loadClass(name).asSubclass(kind.type());
                add(kind, name, Plugin.<Object>build(type, location.loader()).call(Survey::version));
                return true;
            } catch (Throwable e) {
                unreadable.add(name + " cannot be created: " + e + (e.getCause() == null ? "" : ": " + e.getCause()));
                return false;
            }
        }

        private static String version(Object plugin) {
            try {
                String version = plugin instanceof Versioned versioned ? versioned.version() : null;
                return version == null ? NO_VERSION : version;
            } catch (RuntimeException | LinkageError e) {
                return NO_VERSION;
            }
        }
    }
}
