package faults;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.LoggerFactory;

/** Misbehaves in a call if the test has written a file named after the connector and the call. */
final class Faults {
    private static final List<Object> HOARD = new ArrayList<>();

    private Faults() {
    }

    /** For a call that has no settings: the thread of a connector or task is named after it. */
    static void strike(String call) {
        String thread = Thread.currentThread().getName();
        boolean isTask = thread.startsWith("task-thread-");
        String label = thread.startsWith("connector-thread-") ? thread.substring("connector-thread-".length())
                : isTask ? thread.substring("task-thread-".length(), thread.lastIndexOf('-')) : "unnamed";
        strike(label, call);
    }

    static void strike(String label, String call) {
        String fault = read(label + "." + call);
        if (fault == null) {
            return;
        }
        note(label, "struck");
        switch (fault) {
            case "throw" -> throw new IllegalStateException("struck in " + call);
            case "error" -> throw new NoClassDefFoundError("struck in " + call);
            case "exit" -> System.exit(7);
            case "leak" -> new Thread(() -> hang(false)).start();
            case "nap" -> LockSupport.park();
            case "hoard" -> {
                while (true) {
                    HOARD.add(new byte[1 << 20]);
                }
            }
            default -> hang(fault.equals("spin"));
        }
    }

    /** Tells the test which process has come this far. */
    static void note(String label, String what) {
        LoggerFactory.getLogger(Faults.class).info("{} {} in process {}.", label, what, ProcessHandle.current().pid());
    }

    /** A file's text, or null. */
    static String read(String name) {
        try {
            return Files.readString(file(name));
        } catch (NoSuchFileException e) {
            return null;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Waits for a lock that only the end of this process frees. */
    static void lock(String name) {
        try {
            HOARD.add(FileChannel.open(file(name), StandardOpenOption.CREATE, StandardOpenOption.WRITE).lock());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Path file(String name) {
        return Path.of(System.getenv("TEST_PLUGIN_FAULTS"), name);
    }

    /** Ignores interrupts. */
    private static void hang(boolean spins) {
        while (true) {
            if (!spins) {
                Thread.interrupted();
                LockSupport.park();
            }
        }
    }
}
