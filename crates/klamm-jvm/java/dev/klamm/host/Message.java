package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.NullNode;
import java.nio.ByteBuffer;

/** The content of a call or a reply: JSON for control, and flat bytes for records. */
record Message(JsonNode json, ByteBuffer bytes) {
    private static final ByteBuffer NO_BYTES = ByteBuffer.allocate(0);
    static final Message EMPTY = new Message(NullNode.getInstance(), NO_BYTES);

    static Message of(Object json) {
        return of(json, NO_BYTES);
    }

    static Message of(Object json, ByteBuffer bytes) {
        if (json == null) {
            return new Message(NullNode.getInstance(), bytes);
        }
        return new Message(json instanceof JsonNode node ? node : Json.MAPPER.valueToTree(json), bytes);
    }
}
