package dev.klamm.host;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Schema.Type;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.errors.DataException;

/** Writes the schemas and values of one message. */
final class DataWriter {
    /** The worker's own limit. It also ends a schema or a value that contains itself. */
    private static final int MAX_DEPTH = 1000;

    private final SchemaTable table;
    private final Wire.Out out = new Wire.Out();

    DataWriter(SchemaTable table) {
        this.table = table;
    }

    /** The schema if it has this type, and otherwise null. */
    static Schema ifOf(Type type, Schema schema) {
        return schema != null && schema.type() == type ? schema : null;
    }

    byte[] finish() {
        ByteBuffer written = out.finish();
        return Arrays.copyOf(written.array(), written.limit());
    }

    void flag(boolean flag) {
        out.int8(flag ? 1 : 0);
    }

    void count(int count) {
        out.int32(count);
    }

    void optionalInt(Integer number) {
        flag(number != null);
        if (number != null) {
            out.int32(number);
        }
    }

    void optionalLong(Long number) {
        flag(number != null);
        if (number != null) {
            out.int64(number);
        }
    }

    void text(String text) {
        out.text(text);
    }

    void bytes(byte[] bytes) {
        out.bytes(bytes);
    }

    void data(Schema schema, Object value) {
        schema(schema, 0);
        value(schema, value, 0);
    }

    private void schema(Schema schema, int depth) {
        int number = schema == null ? SchemaTable.NONE : table.numberOf(schema);
        out.int32(number);
        if (number == SchemaTable.NEW) {
            define(schema, deeper(depth));
            table.add(schema);
        }
    }

    private void define(Schema schema, int depth) {
        Type type = schema.type();
        out.int8(SchemaTable.TYPES.indexOf(type));
        flag(schema.isOptional());
        text(schema.name());
        optionalInt(schema.version());
        text(schema.doc());
        Map<String, String> parameters = schema.parameters() == null ? Map.of() : schema.parameters();
        count(parameters.size());
        parameters.forEach((name, value) -> {
            text(name);
            text(value);
        });
        if (type == Type.MAP) {
            schema(schema.keySchema(), depth);
        }
        if (type == Type.MAP || type == Type.ARRAY) {
            schema(schema.valueSchema(), depth);
        }
        if (type == Type.STRUCT) {
            count(schema.fields().size());
            for (Field field : schema.fields()) {
                text(field.name());
                schema(field.schema(), depth);
            }
        }
        if (type == Type.STRUCT && schema.defaultValue() instanceof Struct fallback) {
            // Its own schema is often the builder that has it as the default, which would never end.
            struct(new ConnectSchema(type, schema.isOptional(), null, schema.name(), schema.version(), schema.doc(),
                    schema.parameters(), schema.fields(), null, null), fallback, depth);
        } else {
            value(schema, schema.defaultValue(), depth);
        }
    }

    private void value(Schema expected, Object value, int depth) {
        if (value instanceof Struct struct) {
            struct(struct.schema(), struct, deeper(depth));
        } else if (value instanceof Collection<?> items) {
            array(ifOf(Type.ARRAY, expected), items, deeper(depth));
        } else if (value instanceof Map<?, ?> entries) {
            map(ifOf(Type.MAP, expected), entries, deeper(depth));
        } else if (value instanceof java.util.Date date) {
            date(expected, date);
        } else if (value instanceof Number number) {
            number(number);
        } else if (value instanceof String text) {
            tag(DataTag.TEXT).text(text);
        } else if (value instanceof byte[] bytes) {
            tag(DataTag.BYTES).bytes(bytes);
        } else if (value instanceof ByteBuffer buffer) {
            byte[] bytes = new byte[buffer.remaining()];
            buffer.duplicate().get(bytes);
            tag(DataTag.BYTES).bytes(bytes);
        } else if (value instanceof Boolean truth) {
            tag(truth ? DataTag.TRUE : DataTag.FALSE);
        } else if (value == null) {
            tag(DataTag.NULL);
        } else {
            throw foreign(value);
        }
    }

    private void number(Number number) {
        if (number instanceof Long) {
            tag(DataTag.INT64).int64(number.longValue());
        } else if (number instanceof Integer) {
            tag(DataTag.INT32).int32(number.intValue());
        } else if (number instanceof Short) {
            tag(DataTag.INT16).int32(number.intValue());
        } else if (number instanceof Byte) {
            tag(DataTag.INT8).int8(number.byteValue());
        } else if (number instanceof Double) {
            tag(DataTag.FLOAT64).int64(Double.doubleToRawLongBits(number.doubleValue()));
        } else if (number instanceof Float) {
            tag(DataTag.FLOAT32).int32(Float.floatToRawIntBits(number.floatValue()));
        } else if (number instanceof BigDecimal decimal) {
            tag(DataTag.DECIMAL).bytes(decimal.unscaledValue().toByteArray());
            out.int32(decimal.scale());
        } else {
            throw foreign(number);
        }
    }

    /** Java has one class for all three, so only a schema can say that it is less than an instant. */
    private void date(Schema expected, java.util.Date date) {
        String name = expected == null ? null : expected.name();
        if (Date.LOGICAL_NAME.equals(name)) {
            tag(DataTag.DATE).int32(Date.fromLogical(expected, date));
        } else if (Time.LOGICAL_NAME.equals(name)) {
            tag(DataTag.TIME).int32(Time.fromLogical(expected, date));
        } else {
            tag(DataTag.TIMESTAMP).int64(date.getTime());
        }
    }

    private void array(Schema expected, Collection<?> items, int depth) {
        tag(DataTag.ARRAY).int32(items.size());
        for (Object item : items) {
            value(expected == null ? null : expected.valueSchema(), item, depth);
        }
    }

    private void map(Schema expected, Map<?, ?> entries, int depth) {
        tag(DataTag.MAP).int32(entries.size());
        for (Map.Entry<?, ?> entry : entries.entrySet()) {
            value(expected == null ? null : expected.keySchema(), entry.getKey(), depth);
            value(expected == null ? null : expected.valueSchema(), entry.getValue(), depth);
        }
    }

    private void struct(Schema schema, Struct struct, int depth) {
        tag(DataTag.STRUCT);
        schema(schema, depth - 1);
        for (Field field : schema.fields()) {
            value(field.schema(), struct.getWithoutDefault(field.name()), depth);
        }
    }

    private Wire.Out tag(DataTag tag) {
        out.int8(tag.ordinal());
        return out;
    }

    private static int deeper(int depth) {
        if (depth >= MAX_DEPTH) {
            throw new DataException("the data is nested more than " + MAX_DEPTH + " levels deep");
        }
        return depth + 1;
    }

    private static DataException foreign(Object value) {
        return new DataException("Connect's data has no values of " + value.getClass());
    }
}
