package dev.klamm.host;

import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.MDC;

/**
 * Calls {@code commitRecord} and {@code commit} on a thread each, while {@code poll} may block. Their queues are
 * short: records count against the next poll until the task has heard of them, and waiting commits merge.
 */
final class SourceAtLeastOnce extends SourceDelivery {
    private final SourceCallbacks callbacks;
    private final ExecutorService records;
    private final ExecutorService commits;
    private final AtomicBoolean commitIsDue = new AtomicBoolean();

    SourceAtLeastOnce(SourceCallbacks callbacks, String task) {
        this.callbacks = callbacks;
        records = thread("task-records-" + task);
        commits = thread("task-commits-" + task);
    }

    @Override
    void settled(SourceLedger.Settled settled) {
        records.execute(() -> {
            callbacks.commitRecords(settled.entries());
            release(SourceLedger.weight(settled.entries()));
        });
    }

    @Override
    void committed() {
        if (!commitIsDue.getAndSet(true)) {
            // The detour puts the commit after the calls for its records.
            records.execute(() -> commits.execute(() -> {
                if (!isWindingDown()) {
                    commitIfDue();
                }
            }));
        }
    }

    @Override
    void finish() {
        // A thread that hangs here keeps the session open, so that the worker kills the JVM.
        Threads.drain(records);
        Threads.drain(commits);
        commitIfDue();
    }

    private void commitIfDue() {
        if (commitIsDue.getAndSet(false)) {
            callbacks.commit();
        }
    }

    private static ExecutorService thread(String name) {
        Map<String, String> logContext = MDC.getCopyOfContextMap();
        return Executors.newSingleThreadExecutor(body -> {
            Thread thread = new Thread(() -> {
                logContext.forEach(MDC::put);
                body.run();
            }, name);
            thread.setDaemon(true);
            return thread;
        });
    }
}
