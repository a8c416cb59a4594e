package dev.klamm.host;

import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Decides whether a stage gets a record again. An outage is retried for ever, whatever the settings say. */
final class Retries {
    private static final Logger LOG = LoggerFactory.getLogger(Retries.class);
    private static final long FIRST_PAUSE_MS = 300;
    private static final long LONGEST_OUTAGE_PAUSE_MS = 5_000;

    private final long timeoutMs;
    private final long longestPauseMs;
    private final Consumer<String> waiting;
    private final CountDownLatch stopped = new CountDownLatch(1);

    Retries(Map<String, String> settings, Consumer<String> waiting) {
        timeoutMs = Long.parseLong(settings.getOrDefault("errors.retry.timeout", "0").trim());
        String longest = settings.getOrDefault("errors.retry.delay.max.ms", "60000");
        longestPauseMs = Math.max(10, Long.parseLong(longest.trim()));
        this.waiting = waiting;
    }

    /** Repeats a call that has thrown {@code first}, until it succeeds or may not be repeated. */
    <T, R> R insist(Plugin<T> plugin, Plugin.Call<T, R> call, Exception first) throws Exception {
        Exception last = first;
        long since = System.nanoTime();
        boolean hasWaited = false;
        try {
            for (long pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, Integer.MAX_VALUE)) {
                long left = timeoutMs < 0 ? Long.MAX_VALUE : timeoutMs - (System.nanoTime() - since) / 1_000_000;
                if (Outages.isOne(last)) {
                    since = System.nanoTime();
                    left = LONGEST_OUTAGE_PAUSE_MS;
                } else if (!Errors.isRetriable(last) || left <= 0) {
                    throw last;
                }
                if (!hasWaited) {
                    LOG.warn("{} failed, and is retried", plugin.className(), last);
                }
                hasWaited = true;
                waiting.accept(Errors.fit("a record waits for " + plugin.className() + ": " + last, 1000));
                // A plugin may have left the flag set, which is no stop.
                Thread.interrupted();
                if (stopped.await(Math.min(pause, Math.min(left, longestPauseMs)), TimeUnit.MILLISECONDS)) {
                    throw new InterruptedException();
                }
                try {
                    return plugin.call(call);
                } catch (Exception again) {
                    last = again;
                }
            }
        } finally {
            if (hasWaited) {
                waiting.accept(null);
            }
        }
    }

    void stop() {
        stopped.countDown();
    }
}
