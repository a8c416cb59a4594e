package dev.klamm.host;

import java.io.IOException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.kafka.connect.runtime.isolation.PluginUtils;

/** Names the jars of a location whose classes are also in another, the usual cause of a NoSuchMethodError. */
final class Clashes {
    private Clashes() {
    }

    static Set<String> in(Location location, Consumer<String> unreadable) {
        Set<String> clashes = new TreeSet<>();
        Map<String, String> owners = new HashMap<>();
        for (Path archive : location.archives()) {
            if (Files.isDirectory(archive)) {
                continue;
            }
            String jar = archive.getFileName().toString();
            Set<String> packages = new HashSet<>();
            try (ZipFile zip = new ZipFile(archive.toFile())) {
                for (String file : zip.stream().map(ZipEntry::getName).filter(Clashes::isClass).toList()) {
                    String earlier = owners.putIfAbsent(file, jar);
                    if (earlier != null && !earlier.equals(jar)) {
                        clashes.add(jar + " repeats classes of " + earlier + ", whose copies are used");
                    }
                    // One class stands for its package, since each look-up searches all of Kafka's jars.
                    if (packages.add(file.substring(0, file.lastIndexOf('/')))) {
                        compareWithKafka(jar, file, clashes);
                    }
                }
            } catch (IOException e) {
                unreadable.accept(jar + " cannot be read: " + e.getMessage());
            }
        }
        return clashes;
    }

    private static boolean isClass(String file) {
        return file.endsWith(".class") && file.contains("/") && !file.startsWith("META-INF/")
                && !file.endsWith("-info.class");
    }

    private static void compareWithKafka(String jar, String file, Set<String> clashes) {
        URL url = Clashes.class.getClassLoader().getResource(file);
        int end = url == null ? -1 : url.getPath().indexOf("!/");
        if (end < 0) {
            return;
        }
        String kafkas = url.getPath().substring(url.getPath().lastIndexOf('/', end) + 1, end);
        // The same name is the same release.
        if (!kafkas.equals(jar)) {
            String name = file.substring(0, file.length() - ".class".length()).replace('/', '.');
            String winner = PluginUtils.shouldLoadInIsolation(name) ? "its own" : "Kafka's";
            clashes.add(jar + " repeats classes of Kafka's " + kafkas + ", and the plugin gets " + winner);
        }
    }
}
