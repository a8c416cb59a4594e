package dev.klamm.host;

import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.TransactionContext;

/** Keeps a task's requests to end a transaction until the poll or the record that they are about has come. */
final class SourceTransactions implements TransactionContext {
    static final int OPEN = 0;
    static final int COMMIT = 1;
    static final int ABORT = 2;

    private final Map<SourceRecord, Integer> afterRecords = new HashMap<>();
    private int afterPoll = OPEN;

    @Override
    public synchronized void commitTransaction() {
        afterPoll |= COMMIT;
    }

    @Override
    public synchronized void abortTransaction() {
        afterPoll |= ABORT;
    }

    @Override
    public void commitTransaction(SourceRecord record) {
        request(record, COMMIT);
    }

    @Override
    public void abortTransaction(SourceRecord record) {
        request(record, ABORT);
    }

    synchronized int takeForPoll() {
        int ending = afterPoll;
        afterPoll = OPEN;
        return checked(ending);
    }

    synchronized int takeFor(SourceRecord record) {
        // Hashing a record reads all of its data.
        Integer ending = afterRecords.isEmpty() ? null : afterRecords.remove(record);
        return ending == null ? OPEN : checked(ending);
    }

    private synchronized void request(SourceRecord record, int ending) {
        Objects.requireNonNull(record, "a transaction cannot end at a null record");
        afterRecords.merge(record, ending, (earlier, later) -> earlier | later);
    }

    private static int checked(int ending) {
        if (ending == (COMMIT | ABORT)) {
            throw new IllegalStateException("the task asked both to commit and to abort one transaction");
        }
        return ending;
    }
}
