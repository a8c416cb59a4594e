package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.UncheckedIOException;
import java.net.MalformedURLException;
import java.net.URL;
import java.nio.file.Path;
import java.sql.Driver;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.connect.runtime.isolation.PluginClassLoader;
import org.slf4j.LoggerFactory;

/** One folder or archive of {@code plugin.path}. Its loader is made on first use, as a JVM needs few of them. */
final class Location {
    private final Path path;
    private final List<Path> archives = new ArrayList<>();
    private final ClassLoader parent;
    private PluginClassLoader loader;
    private boolean hasDrivers;

    Location(JsonNode description, ClassLoader parent) {
        this.path = Path.of(description.path("path").asText());
        description.path("archives").forEach(archive -> archives.add(Path.of(archive.asText())));
        this.parent = parent;
    }

    List<Path> archives() {
        return archives;
    }

    /** Kafka's own child-first loader, so that the same packages are isolated as on a Java worker. */
    synchronized PluginClassLoader loader() {
        if (loader == null) {
            loader = new PluginClassLoader(url(path), archives.stream().map(Location::url).toArray(URL[]::new), parent);
        }
        return loader;
    }

    /** Whether the class is in this location's own files. It runs none of their code. */
    boolean holds(String className) {
        return loader().findResource(className.replace('.', '/') + ".class") != null;
    }

    /** DriverManager looks for drivers once, through one loader, so it would miss this location's. */
    void registerDrivers() {
        ClassLoader own = loader();
        // Not this object's lock, which class loading takes: a driver's initialiser may wait for another thread.
        synchronized (archives) {
            if (hasDrivers) {
                return;
            }
            hasDrivers = true;
            for (String name : Manifests.declared(own, Driver.class)) {
                try {
                    Plugin.build(own.loadClass(name).asSubclass(Driver.class), own);
                } catch (Exception | LinkageError e) {
                    LoggerFactory.getLogger(Location.class).warn("Cannot load the JDBC driver {} in {}", name, path, e);
                }
            }
        }
    }

    private static URL url(Path path) {
        try {
            return path.toUri().toURL();
        } catch (MalformedURLException e) {
            throw new UncheckedIOException(e);
        }
    }
}
