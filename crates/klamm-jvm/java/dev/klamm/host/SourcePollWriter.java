package dev.klamm.host;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.connect.source.SourceRecord;

/** Sends the records of one poll to the worker, in pieces. {@code source/polls.rs} reads them. */
final class SourcePollWriter {
    private static final int PIECE_BYTES = 512 << 10;
    private static final int LOGGED_CHARACTERS = 2048;

    // Each record starts with a byte: how it ends a transaction in the two lowest bits, and these flags.
    private static final int FILTERED = 4;
    private static final int FAILED = 8;
    private static final int NEW_SOURCE = 16;
    private static final int NEW_TOPIC = 32;

    private final Peer peer;
    private final SourcePositions positions;
    private Wire.Out out;
    private boolean isSplit;
    private int count;
    private SourceRecord previous;
    private String topic;

    /** {@code expectedBytes} saves the buffer from growing step by step. */
    SourcePollWriter(Peer peer, SourcePositions positions, int expectedBytes) {
        this.peer = peer;
        this.positions = positions;
        out = buffer(Math.min(expectedBytes, PIECE_BYTES));
    }

    void passed(SourceRecord record, int ending, ProducerRecord<byte[], byte[]> sent, long timestamp) {
        boolean isNewTopic = !sent.topic().equals(topic);
        begin(record, ending | (isNewTopic ? NEW_TOPIC : 0));
        if (isNewTopic) {
            topic = sent.topic();
            out.text(topic);
        }
        out.int32(sent.partition() == null ? -1 : sent.partition());
        out.int64(timestamp);
        out.bytes(sent.key());
        out.bytes(sent.value());
        Header[] headers = sent.headers().toArray();
        out.int32(headers.length);
        for (Header header : headers) {
            out.text(header.key());
            out.bytes(header.value());
        }
    }

    void filtered(SourceRecord record, int ending) {
        begin(record, ending | FILTERED);
    }

    void failed(SourceRecord record, int ending, Chain.Failure failure, boolean withContents) {
        begin(record, ending | FAILED);
        out.text(Errors.describe(failure).toString());
        out.bytes(withContents ? shown(record.key()) : null);
        out.bytes(withContents ? shown(record.value()) : null);
    }

    /** Sends the last piece, with how the poll ends a transaction. Returns the size of the first. */
    int finish(int ending) {
        int bytes = isSplit ? PIECE_BYTES : out.size();
        peer.tell("polled", Message.of(header().put("ending", ending), out.finish()));
        return bytes;
    }

    private void begin(SourceRecord record, int flags) {
        if (out.size() >= PIECE_BYTES) {
            peer.tell("piece", Message.of(header(), out.finish()));
            out = buffer(PIECE_BYTES);
            isSplit = true;
            count = 0;
        }
        boolean isNew = previous == null || !Objects.equals(previous.sourcePartition(), record.sourcePartition());
        out.int8(flags | (isNew ? NEW_SOURCE : 0));
        if (isNew) {
            out.bytes(positions.partition(record.sourcePartition()));
        }
        out.bytes(positions.offset(record.sourceOffset()));
        previous = record;
        count++;
    }

    private ObjectNode header() {
        return Json.MAPPER.createObjectNode().put("count", count);
    }

    private static Wire.Out buffer(int bytes) {
        return new Wire.Out(bytes + bytes / 8);
    }

    private static byte[] shown(Object data) {
        if (data == null || data instanceof byte[]) {
            return (byte[]) data;
        }
        String text = data.toString();
        return text.substring(0, Math.min(text.length(), LOGGED_CHARACTERS)).getBytes(StandardCharsets.UTF_8);
    }
}
