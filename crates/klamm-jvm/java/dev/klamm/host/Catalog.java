package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.kafka.common.utils.AppInfoParser;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.runtime.isolation.PluginUtils;
import org.apache.maven.artifact.versioning.DefaultArtifactVersion;
import org.apache.maven.artifact.versioning.InvalidVersionSpecificationException;
import org.apache.maven.artifact.versioning.VersionRange;

/** What discovery found, and the choice among the copies of a class. It is also the parent of every location. */
final class Catalog extends ClassLoader {
    static {
        registerAsParallelCapable();
    }

    /** One copy of a plugin. Kafka's own have no location. */
    record Entry(Kind kind, String name, String version, Location location) {
    }

    /** Among equal versions, an installed copy beats Kafka's own. */
    private static final Comparator<Entry> AGE = Comparator
            .comparing((Entry entry) -> new DefaultArtifactVersion(entry.version()))
            .thenComparing(entry -> entry.location() != null);

    private final List<Location> locations = new ArrayList<>();
    private final List<Entry> entries = new ArrayList<>();

    /** With null, the catalog holds only Kafka's own plugins. */
    Catalog(JsonNode json) {
        super(Catalog.class.getClassLoader());
        for (Kind kind : Kind.values()) {
            for (String name : Manifests.declared(getParent(), kind.type())) {
                entries.add(new Entry(kind, name, AppInfoParser.getVersion(), null));
            }
        }
        if (json != null) {
            json.path("locations").forEach(this::add);
        }
    }

    private void add(JsonNode description) {
        Location location = new Location(description, this);
        locations.add(location);
        for (JsonNode plugin : description.path("plugins")) {
            Kind kind = Kind.of(plugin.path("kind").asText());
            entries.add(new Entry(kind, plugin.path("class").asText(), plugin.path("version").asText(), location));
        }
    }

    List<Entry> entries() {
        return entries;
    }

    /** The full name for an alias of exactly one plugin of this type. Any other name stays as it is. */
    String fullName(Class<?> type, String name) {
        if (name.contains(".")) {
            return name;
        }
        List<String> matches = entries.stream()
                .filter(entry -> entry.kind().isAlias(name, entry.name()))
                .filter(entry -> type.isAssignableFrom(entry.kind().type()) || isShared(type, entry))
                .map(Entry::name)
                .distinct()
                .toList();
        return matches.size() == 1 ? matches.get(0) : name;
    }

    /** A class that converts both headers and values goes by its aliases of either kind. */
    private boolean isShared(Class<?> type, Entry entry) {
        return entries.stream().anyMatch(other -> other.kind().type() == type && other.name().equals(entry.name()));
    }

    /** The highest version of a plugin, if discovery found the class at all. */
    Optional<Entry> newest(String name) {
        return copies(name).stream().max(AGE);
    }

    /** The highest version within a Maven range, in which a bare version means exactly that one. */
    Entry newestWithin(String name, String range) {
        VersionRange wanted;
        try {
            wanted = PluginUtils.connectorVersionRequirement(range);
        } catch (InvalidVersionSpecificationException e) {
            throw new ConnectException("Invalid version range " + range + " for " + name, e);
        }
        return copies(name).stream()
                .filter(entry -> wanted == null || wanted.containsVersion(new DefaultArtifactVersion(entry.version())))
                .max(AGE)
                .orElseThrow(() -> new ConnectException("Plugin " + name + " not found that matches the version range "
                        + range + ", available versions: "
                        + copies(name).stream().map(Entry::version).distinct().collect(Collectors.joining(", "))));
    }

    /** The first location with a class that discovery does not list, such as a replication policy. */
    Optional<Location> holder(String name) {
        return locations.stream().filter(location -> location.holds(name)).findFirst();
    }

    private List<Entry> copies(String name) {
        return entries.stream().filter(entry -> entry.name().equals(name)).toList();
    }

    /** Lets one location use the plugins of another, but none of its other classes. */
    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        String full = fullName(Object.class, name);
        Location location = newest(full).map(Entry::location).orElse(null);
        // A location hands any other class back to this loader, which would never end.
        if (location != null && PluginUtils.shouldLoadInIsolation(full) && location.holds(full)) {
            return location.loader().loadClass(full);
        }
        return super.loadClass(full, resolve);
    }
}
