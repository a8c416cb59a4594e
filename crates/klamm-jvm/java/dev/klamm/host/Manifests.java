package dev.klamm.host;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Set;
import java.util.TreeSet;

/** Reads service manifests as text. A ServiceLoader would load each class, and mix in those of the parent. */
final class Manifests {
    private Manifests() {
    }

    /** The classes that are declared for {@code type}: by a location alone, or by the class path. */
    static Set<String> declared(ClassLoader loader, Class<?> type) {
        String name = "META-INF/services/" + type.getName();
        Set<String> classes = new TreeSet<>();
        try {
            var files = loader instanceof URLClassLoader own ? own.findResources(name) : loader.getResources(name);
            for (URL file : Collections.list(files)) {
                try (InputStream in = file.openStream()) {
                    new String(in.readAllBytes(), StandardCharsets.UTF_8).lines()
                            .map(line -> line.split("#", -1)[0].strip())
                            .filter(line -> !line.isEmpty())
                            .forEach(classes::add);
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read " + name, e);
        }
        return classes;
    }
}
