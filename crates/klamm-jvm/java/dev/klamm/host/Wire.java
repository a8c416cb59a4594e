package dev.klamm.host;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The flat binary form of batches: big-endian integers, and byte strings after a length that is -1 for null. */
final class Wire {
    private Wire() {}

    static byte[] bytes(ByteBuffer in) {
        int length = in.getInt();
        if (length < 0) {
            return null;
        }
        byte[] bytes = new byte[length];
        in.get(bytes);
        return bytes;
    }

    static String text(ByteBuffer in) {
        byte[] bytes = bytes(in);
        return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
    }

    /** A buffer that grows. */
    static final class Out {
        private ByteBuffer buffer;

        Out() {
            this(256);
        }

        Out(int capacity) {
            buffer = ByteBuffer.allocate(capacity);
        }

        Out int8(int value) {
            room(1).put((byte) value);
            return this;
        }

        Out int32(int value) {
            room(4).putInt(value);
            return this;
        }

        Out int64(long value) {
            room(8).putLong(value);
            return this;
        }

        Out bytes(byte[] value) {
            if (value == null) {
                return int32(-1);
            }
            room(4 + value.length).putInt(value.length).put(value);
            return this;
        }

        Out text(String value) {
            return bytes(value == null ? null : value.getBytes(StandardCharsets.UTF_8));
        }

        int size() {
            return buffer.position();
        }

        /** All that was written. Write nothing afterwards. */
        ByteBuffer finish() {
            return buffer.flip();
        }

        private ByteBuffer room(int more) {
            if (buffer.remaining() < more) {
                int capacity = Math.max(Math.addExact(size(), more), buffer.capacity() * 2);
                buffer = ByteBuffer.allocate(capacity).put(buffer.flip());
            }
            return buffer;
        }
    }
}
