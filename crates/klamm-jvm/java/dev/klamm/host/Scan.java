package dev.klamm.host;

import io.github.classgraph.ClassGraph;
import io.github.classgraph.ClassInfo;
import io.github.classgraph.ScanResult;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** Finds plugins by reading a location's class files, for those that come without a service manifest. */
final class Scan {
    private Scan() {
    }

    static Map<Kind, Set<String>> of(Location location) {
        Map<Kind, Set<String>> found = new EnumMap<>(Kind.class);
        Map<String, List<Kind>> kafkas = new HashMap<>();
        ClassGraph graph = new ClassGraph().overrideClasspath(location.archives()).disableNestedJarScanning();
        try (ScanResult result = graph.ignoreClassVisibility().enableExternalClasses().scan()) {
            for (ClassInfo type : result.getAllStandardClasses()) {
                if (type.isExternalClass() || type.isAbstract() || !type.isPublic() || isKafkas(type.getName())) {
                    continue;
                }
                List<String> ancestors = new ArrayList<>(type.getSuperclasses().getNames());
                ancestors.addAll(type.getInterfaces().getNames());
                for (String ancestor : ancestors) {
                    for (Kind kind : kafkas.computeIfAbsent(ancestor, Scan::kinds)) {
                        found.computeIfAbsent(kind, key -> new TreeSet<>()).add(type.getName());
                    }
                }
            }
        }
        return found;
    }

    /** A location may bundle Kafka's jars, whose plugins are listed already. */
    private static boolean isKafkas(String name) {
        return name.startsWith("org.apache.kafka.")
                && Scan.class.getClassLoader().getResource(name.replace('.', '/') + ".class") != null;
    }

    /** Kafka's jars are not scanned, as that would take seconds. The few ancestors there are loaded instead. */
    private static List<Kind> kinds(String ancestor) {
        if (!ancestor.startsWith("org.apache.kafka.")) {
            return List.of();
        }
        try {
            Class<?> type = Class.forName(ancestor, false, Scan.class.getClassLoader());
            return List.of(Kind.values()).stream().filter(kind -> kind.type().isAssignableFrom(type)).toList();
        } catch (ClassNotFoundException | LinkageError e) {
            return List.of();
        }
    }
}
