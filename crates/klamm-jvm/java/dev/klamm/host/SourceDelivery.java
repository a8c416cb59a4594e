package dev.klamm.host;

/**
 * Decides when a task may be polled, and on which threads it hears what is stored. The worker's news comes on a
 * thread that never runs the task's code, so no task can hold up its worker.
 */
abstract class SourceDelivery {
    /** A task is not polled while the records that are kept for it weigh this much. */
    private static final long MOST_WEIGHT = 32 << 20;

    private long weight;
    private volatile boolean windingDown;

    /** The target has settled more records. */
    abstract void settled(SourceLedger.Settled settled);

    /** The offsets of all that has settled are stored. */
    abstract void committed();

    /** Makes the last calls, on the task's thread. */
    abstract void finish();

    /** Counts a poll. A transaction ends after the first {@code ended} of its records, unless that is negative. */
    synchronized void polled(int count, int ended, long added) {
        weight += added;
    }

    /** Waits on the task's thread until it may poll, and returns false if it never may again. */
    synchronized boolean awaitTurn() throws InterruptedException {
        while (weight >= MOST_WEIGHT && !windingDown) {
            wait();
        }
        return !windingDown;
    }

    final synchronized void release(long released) {
        weight -= released;
        notifyAll();
    }

    final synchronized void windDown() {
        windingDown = true;
        notifyAll();
    }

    final boolean isWindingDown() {
        return windingDown;
    }
}
