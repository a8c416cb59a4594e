package dev.klamm.host;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;

/** The host's own threads. */
final class Threads {
    private Threads() {}

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.start();
        return thread;
    }

    /** No interrupt ends this wait. The worker's deadline does, by killing the JVM. */
    static void drain(ExecutorService executor) {
        executor.shutdown();
        while (!executor.isTerminated()) {
            try {
                executor.awaitTermination(1, TimeUnit.DAYS);
            } catch (InterruptedException e) {
                continue;
            }
        }
    }

    static String dump(Thread thread) {
        StringBuilder text = new StringBuilder(thread.getName() + " (" + thread.getState() + ")");
        for (StackTraceElement element : thread.getStackTrace()) {
            text.append("\n\tat ").append(element);
        }
        return text.toString();
    }
}
