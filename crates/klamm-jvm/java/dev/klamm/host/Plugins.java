package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import org.apache.kafka.connect.connector.Connector;
import org.apache.kafka.connect.errors.ConnectException;

/** Finds a plugin's class among the locations and Kafka's own jars, and builds it. */
final class Plugins {
    private final Catalog catalog;
    private final String connectorRange;

    /** Takes what discovery found, or null for Kafka's own plugins alone. */
    Plugins(JsonNode catalog) {
        this(new Catalog(catalog), null);
    }

    private Plugins(Catalog catalog, String connectorRange) {
        this.catalog = catalog;
        this.connectorRange = connectorRange;
    }

    /** The view of one service, whose settings may choose the connector's version and thereby its location. */
    Plugins scoped(JsonNode args) {
        return new Plugins(catalog, args.path("settings").path("connector.plugin.version").textValue());
    }

    /**
     * Builds a plugin from its class name or alias. Without a range of versions, the copy beside the connector wins,
     * and otherwise the highest version.
     *
     * @param connectorClass the connector that the plugin serves, or null
     * @param versionRange a version or Maven range, or null
     */
    <T> Plugin<T> create(Class<T> type, String name, String connectorClass, String versionRange) {
        String full = catalog.fullName(type, name.strip());
        Location own = connectorClass == null ? null : home(connectorClass);
        Location location;
        if (isRange(versionRange)) {
            location = catalog.newestWithin(full, versionRange.strip()).location();
        } else if (own != null && own.holds(full)) {
            location = own;
        } else {
            location = anywhere(full);
        }

        Class<?> found;
        try {
            found = (location == null ? catalog.getParent() : location.loader()).loadClass(full);
        } catch (ClassNotFoundException e) {
            throw new ConnectException("Failed to find any class that implements " + type.getSimpleName()
                    + " and which name matches " + name, e);
        }
        if (!type.isAssignableFrom(found)) {
            throw new ConnectException("Class " + full + " does not implement " + type.getName());
        }
        // One of Kafka's own plugins may be told to load a class that only the connector has.
        Location context = location == null ? own : location;
        if (context != null) {
            context.registerDrivers();
        }
        try {
            return Plugin.build(found.asSubclass(type), context == null ? catalog : context.loader());
        } catch (RuntimeException e) {
            throw e;
        } catch (Exception e) {
            throw new ConnectException("Cannot create " + full, e);
        }
    }

    /** The connector's location, or null if it is Kafka's own or native. */
    private Location home(String connectorClass) {
        String full = catalog.fullName(Connector.class, connectorClass);
        return catalog.newest(full)
                .map(newest -> isRange(connectorRange) ? catalog.newestWithin(full, connectorRange.strip()) : newest)
                .map(Catalog.Entry::location)
                .orElse(null);
    }

    /** The location to load from, or null for the class path. */
    private Location anywhere(String name) {
        Catalog.Entry newest = catalog.newest(name).orElse(null);
        if (newest != null) {
            return newest.location();
        }
        boolean isKafkas = catalog.getParent().getResource(name.replace('.', '/') + ".class") != null;
        return isKafkas ? null : catalog.holder(name).orElse(null);
    }

    private static boolean isRange(String range) {
        return range != null && !range.isBlank() && !range.strip().equals("latest");
    }
}
