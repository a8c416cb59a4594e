package dev.klamm.host;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Serves the calls of one stage that have come together. The reply covers the first of them, up to a failure, and the
 * worker sends the others again.
 */
final class StageCalls<T> {
    /** All calls of a message share one deadline, which a slow plugin must not miss for their number. */
    private static final long LONGEST_NANOS = 500_000_000;
    private static final int MOST_REPLY_BYTES = 4 << 20;

    /** Reads a call's arguments. */
    interface Reader<T> {
        Prepared<T> read(DataReader in) throws Exception;
    }

    /** Makes a call, and writes its result. */
    interface Prepared<T> {
        void run(T plugin, DataWriter out) throws Exception;
    }

    private final SchemaTable schemas = new SchemaTable();
    private final Configured<T> plugin;
    private final String stage;

    StageCalls(Configured<T> plugin, String stage) {
        this.plugin = plugin;
        this.stage = stage;
    }

    Message serve(ByteBuffer requests, Reader<T> reader) throws Chain.Failure {
        // Schemas are numbered in the order in which they cross, so all is read before anything is written.
        List<Prepared<T>> calls = new ArrayList<>();
        try {
            while (requests.hasRemaining()) {
                DataReader in = new DataReader(schemas, ByteBuffer.wrap(Wire.bytes(requests)));
                calls.add(plugin.step(stage, own -> reader.read(in)));
            }
        } catch (Chain.Failure unreadable) {
            if (calls.isEmpty()) {
                throw unreadable;
            }
            return Message.EMPTY;
        }
        return answer(calls);
    }

    private Message answer(List<Prepared<T>> calls) {
        Wire.Out replies = new Wire.Out();
        long start = System.nanoTime();
        try {
            for (Prepared<T> call : calls) {
                DataWriter out = new DataWriter(schemas);
                replies.bytes(plugin.step(stage, own -> {
                    call.run(own, out);
                    return out.finish();
                }));
                if (replies.size() > MOST_REPLY_BYTES || System.nanoTime() - start > LONGEST_NANOS) {
                    break;
                }
            }
        } catch (Chain.Failure | Error thrown) {
            return Message.of(Errors.describe(thrown), replies.finish());
        }
        return Message.of(null, replies.finish());
    }
}
