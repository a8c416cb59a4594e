package faults;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.slf4j.LoggerFactory;

/** Emits its setting {@code text} again and again. */
public class FaultyTask extends SourceTask {
    /** Opens only if eight tasks are in {@code start} at the same time. */
    private static final CountDownLatch EIGHT = new CountDownLatch(8);

    private Map<String, String> settings;

    public FaultyTask() {
        Faults.strike("task.new");
    }

    @Override
    public String version() {
        return "0.9";
    }

    @Override
    public void start(Map<String, String> given) {
        settings = given;
        Faults.note(given.get("name"), "started");
        Faults.strike("task.start");
        Faults.strike("task.start." + given.get("id"));
        if (given.containsKey("lock")) {
            Faults.lock(given.get("lock"));
        }
        if (given.containsKey("meet")) {
            EIGHT.countDown();
            try {
                EIGHT.await();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    @Override
    public List<SourceRecord> poll() throws InterruptedException {
        Faults.strike("task.poll");
        Thread.sleep(200);
        LoggerFactory.getLogger(FaultyTask.class).debug("{} polls", settings.get("name"));
        return List.of(new SourceRecord(Map.of(), Map.of(), settings.get("topic"), null, settings.get("text")));
    }

    @Override
    public void stop() {
        Faults.strike(settings.get("name"), "task.stop");
    }
}
