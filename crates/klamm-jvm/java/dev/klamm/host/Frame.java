package dev.klamm.host;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import org.apache.kafka.connect.errors.ConnectException;

/** What travels on a socket. The worker's {@code frame.rs} describes the layout. */
record Frame(Kind kind, int id, Message message) {
    static final int MAX_BYTES = 65 << 20;
    private static final int HEAD_BYTES = 13;
    /** The JDK copies a heap buffer into a direct one of its size, and keeps that for the thread. */
    private static final int STEP_BYTES = 256 << 10;

    enum Kind { CALL, TELL, REPLY, FAILURE }

    static Frame request(Kind kind, int id, String op, Message message) {
        ObjectNode json = Json.MAPPER.createObjectNode().put("op", op);
        json.set("args", message.json());
        return new Frame(kind, id, new Message(json, message.bytes()));
    }

    String op() {
        return message.json().path("op").asText();
    }

    String lane() {
        return message.json().path("lane").asText();
    }

    Message args() {
        return new Message(message.json().path("args"), message.bytes());
    }

    static Frame read(SocketChannel socket) throws IOException {
        ByteBuffer head = fill(socket, HEAD_BYTES);
        Kind kind = Kind.values()[head.get()];
        int id = head.getInt();
        int jsonLength = head.getInt();
        ByteBuffer body = fill(socket, jsonLength + head.getInt());
        var json = Json.MAPPER.readTree(body.array(), 0, jsonLength);
        return new Frame(kind, id, new Message(json, body.position(jsonLength).slice()));
    }

    private static ByteBuffer fill(SocketChannel socket, int length) throws IOException {
        ByteBuffer buffer = ByteBuffer.allocate(length);
        while (buffer.position() < length) {
            if (socket.read(buffer.limit(Math.min(length, buffer.position() + STEP_BYTES))) < 0) {
                throw new EOFException();
            }
        }
        return buffer.flip();
    }

    /** Fails on the sender's thread, before anything is written, if the frame is too large. */
    ByteBuffer[] encode() {
        byte[] json;
        try {
            json = Json.MAPPER.writeValueAsBytes(message.json());
        } catch (JsonProcessingException e) {
            throw new ConnectException(e);
        }
        ByteBuffer bytes = message.bytes().duplicate();
        long length = (long) json.length + bytes.remaining();
        if (length > MAX_BYTES) {
            throw new ConnectException(
                    "a message of " + length + " bytes, where at most " + MAX_BYTES + " can pass to the worker");
        }
        ByteBuffer head = ByteBuffer.allocate(HEAD_BYTES + json.length).put((byte) kind.ordinal()).putInt(id);
        return new ByteBuffer[] {head.putInt(json.length).putInt(bytes.remaining()).put(json).flip(), bytes};
    }

    static void write(SocketChannel socket, ByteBuffer[] encoded) throws IOException {
        ByteBuffer bytes = encoded[1];
        int end = bytes.limit();
        while (encoded[0].hasRemaining() || bytes.position() < end) {
            bytes.limit(Math.min(end, bytes.position() + STEP_BYTES));
            socket.write(encoded);
        }
    }
}
