package dev.klamm.host;

import java.util.List;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The calls that tell a task what is stored. As in Connect, their failures are only logged. */
final class SourceCallbacks {
    private static final Logger LOG = LoggerFactory.getLogger(SourceCallbacks.class);

    private final Plugin<SourceTask> task;

    SourceCallbacks(Plugin<SourceTask> task) {
        this.task = task;
    }

    /** Whether the task has a {@code commitRecord} of its own. If not, its records need not be kept. */
    boolean listens() throws Exception {
        return task.call(own -> own.getClass().getMethod("commitRecord", SourceRecord.class, RecordMetadata.class))
                .getDeclaringClass() != SourceTask.class;
    }

    void commitRecords(List<SourceLedger.Entry> entries) {
        for (SourceLedger.Entry entry : entries) {
            try {
                task.run(own -> own.commitRecord(entry.record, entry.metadata));
            } catch (Throwable failure) {
                LOG.error("commitRecord failed", failure);
            }
        }
    }

    void commit() {
        try {
            task.run(SourceTask::commit);
        } catch (Throwable failure) {
            LOG.error("commit failed", failure);
        }
    }
}
