package dev.klamm.host;

import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.storage.OffsetUtils;

/** Source partitions and offsets in the bytes that a Java worker stores. Not for use by several threads. */
final class SourcePositions {
    private final JsonConverter converter = new JsonConverter();
    private final StringBuilder text = new StringBuilder();

    SourcePositions() {
        converter.configure(Map.of("schemas.enable", "false"), false);
    }

    /** A partition as it stands in the key of its offset. */
    byte[] partition(Map<String, ?> partition) {
        return partition == null ? "null".getBytes(StandardCharsets.US_ASCII) : write(partition);
    }

    /** No bytes for null, which removes the stored offset. */
    byte[] offset(Map<String, ?> offset) {
        return offset == null ? new byte[0] : write(offset);
    }

    @SuppressWarnings("unchecked")
    Map<String, Object> read(byte[] stored) {
        Object offset = converter.toConnectData("", stored).value();
        OffsetUtils.validateFormat(offset);
        return (Map<String, Object>) offset;
    }

    private byte[] write(Map<String, ?> fields) {
        if (spellPlainly(fields)) {
            return text.toString().getBytes(StandardCharsets.US_ASCII);
        }
        OffsetUtils.validateFormat(fields);
        return converter.fromConnectData("", null, fields);
    }

    /** Every record has an offset, and the converter would cost as much for it as for the record's value. */
    private boolean spellPlainly(Map<?, ?> fields) {
        text.setLength(0);
        text.append('{');
        for (Map.Entry<?, ?> field : fields.entrySet()) {
            if (text.length() > 1) {
                text.append(',');
            }
            if (!quote(field.getKey())) {
                return false;
            }
            text.append(':');
            Object value = field.getValue();
            if (value instanceof Long || value instanceof Integer) {
                text.append(((Number) value).longValue());
            } else if (value == null || value instanceof Boolean) {
                text.append(value);
            } else if (!quote(value)) {
                return false;
            }
        }
        text.append('}');
        return true;
    }

    /** Says whether this is text that JSON has only one way to spell. */
    private boolean quote(Object value) {
        if (!(value instanceof String string)) {
            return false;
        }
        for (int i = 0; i < string.length(); i++) {
            char c = string.charAt(i);
            if (c < ' ' || c > '~' || c == '"' || c == '\\') {
                return false;
            }
        }
        text.append('"').append(string).append('"');
        return true;
    }
}
