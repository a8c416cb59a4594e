package dev.klamm.host;

import java.util.ArrayList;
import java.util.List;

/**
 * Calls {@code commitRecord} and {@code commit} on the task's thread, once the transaction is committed. A poll that
 * ends a transaction is the last before those calls.
 */
final class SourceExactlyOnce extends SourceDelivery {
    private final SourceCallbacks callbacks;
    private final SourceTransactions timed;
    private final List<SourceLedger.Entry> open = new ArrayList<>();
    private List<SourceLedger.Entry> unheard = new ArrayList<>();
    private boolean commitIsDue;
    // These count records from the task's start.
    private long polled;
    private long settled;
    private long committed;
    private long awaited;

    /** {@code timed} is null unless the worker ends transactions by its clock. */
    SourceExactlyOnce(SourceCallbacks callbacks, SourceTransactions timed) {
        this.callbacks = callbacks;
        this.timed = timed;
    }

    @Override
    synchronized void polled(int count, int ended, long added) {
        super.polled(count, ended, added);
        if (ended >= 0) {
            awaited = polled + ended;
        }
        polled += count;
    }

    @Override
    synchronized void settled(SourceLedger.Settled more) {
        settled += more.count();
        open.addAll(more.entries());
        // It may take further polls to end the transaction.
        release(SourceLedger.weight(more.entries()));
    }

    @Override
    synchronized void committed() {
        committed = settled;
        unheard.addAll(open);
        open.clear();
        commitIsDue = true;
        notifyAll();
    }

    @Override
    boolean awaitTurn() throws InterruptedException {
        synchronized (this) {
            while (committed < awaited && !isWindingDown()) {
                wait();
            }
        }
        super.awaitTurn();
        callBack();
        return !isWindingDown();
    }

    @Override
    void finish() {
        callBack();
    }

    private void callBack() {
        List<SourceLedger.Entry> entries;
        boolean isAhead;
        synchronized (this) {
            if (!commitIsDue) {
                return;
            }
            commitIsDue = false;
            entries = unheard;
            unheard = new ArrayList<>();
            isAhead = timed != null && committed < polled;
        }
        callbacks.commitRecords(entries);
        if (isAhead) {
            // To a task, commit means that all it has returned is stored. That holds once the next poll is committed.
            timed.commitTransaction();
        } else {
            callbacks.commit();
        }
    }
}
