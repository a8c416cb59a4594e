package dev.klamm.host;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Schema.Type;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;

/** Reads the schemas and values of one message. The worker has bounded their depth. */
final class DataReader {
    private static final DataTag[] TAGS = DataTag.values();
    /** Some plugins compare schemas with these by identity. */
    private static final List<Schema> CONSTANTS = List.of(
            Schema.BOOLEAN_SCHEMA, Schema.INT8_SCHEMA, Schema.INT16_SCHEMA, Schema.INT32_SCHEMA, Schema.INT64_SCHEMA,
            Schema.FLOAT32_SCHEMA, Schema.FLOAT64_SCHEMA, Schema.STRING_SCHEMA, Schema.BYTES_SCHEMA,
            Schema.OPTIONAL_BOOLEAN_SCHEMA, Schema.OPTIONAL_INT8_SCHEMA, Schema.OPTIONAL_INT16_SCHEMA,
            Schema.OPTIONAL_INT32_SCHEMA, Schema.OPTIONAL_INT64_SCHEMA, Schema.OPTIONAL_FLOAT32_SCHEMA,
            Schema.OPTIONAL_FLOAT64_SCHEMA, Schema.OPTIONAL_STRING_SCHEMA, Schema.OPTIONAL_BYTES_SCHEMA);

    private final SchemaTable table;
    private final ByteBuffer in;

    /** A request begins by saying whether the worker has cleared its table. */
    DataReader(SchemaTable table, ByteBuffer in) {
        this.table = table;
        this.in = in;
        if (in.get() != 0) {
            table.clear();
        }
    }

    boolean flag() {
        return in.get() != 0;
    }

    int count() {
        return in.getInt();
    }

    Integer optionalInt() {
        return flag() ? in.getInt() : null;
    }

    Long optionalLong() {
        return flag() ? in.getLong() : null;
    }

    String text() {
        return Wire.text(in);
    }

    byte[] bytes() {
        return Wire.bytes(in);
    }

    SchemaAndValue data() {
        Schema schema = schema();
        return new SchemaAndValue(schema, value(schema));
    }

    private Schema schema() {
        int number = in.getInt();
        if (number != SchemaTable.NEW) {
            return number == SchemaTable.NONE ? null : table.get(number);
        }
        Schema schema = definition();
        int constant = CONSTANTS.indexOf(schema);
        schema = constant < 0 ? schema : CONSTANTS.get(constant);
        table.add(schema);
        return schema;
    }

    private Schema definition() {
        Type type = SchemaTable.TYPES.get(in.get());
        boolean optional = flag();
        String name = text();
        Integer version = optionalInt();
        String doc = text();
        Map<String, String> parameters = parameters();
        Schema keys = type == Type.MAP ? schema() : null;
        Schema items = type == Type.MAP || type == Type.ARRAY ? schema() : null;
        List<Field> fields = type == Type.STRUCT ? fields() : null;
        Schema bare = new ConnectSchema(type, optional, null, name, version, doc, parameters, fields, keys, items);
        Object fallback = value(bare);
        return fallback == null
                ? bare
                : new ConnectSchema(type, optional, fallback, name, version, doc, parameters, fields, keys, items);
    }

    private Map<String, String> parameters() {
        Map<String, String> parameters = new LinkedHashMap<>();
        for (int left = count(); left > 0; left--) {
            parameters.put(text(), text());
        }
        return parameters.isEmpty() ? null : Collections.unmodifiableMap(parameters);
    }

    private List<Field> fields() {
        List<Field> fields = new ArrayList<>();
        for (int left = count(); left > 0; left--) {
            fields.add(new Field(text(), fields.size(), schema()));
        }
        return Collections.unmodifiableList(fields);
    }

    private Object value(Schema expected) {
        return switch (TAGS[in.get()]) {
            case NULL -> null;
            case FALSE -> Boolean.FALSE;
            case TRUE -> Boolean.TRUE;
            case INT8 -> Byte.valueOf(in.get());
            case INT16 -> Short.valueOf((short) in.getInt());
            case INT32 -> Integer.valueOf(in.getInt());
            case INT64 -> Long.valueOf(in.getLong());
            case FLOAT32 -> Float.valueOf(in.getFloat());
            case FLOAT64 -> Double.valueOf(in.getDouble());
            case TEXT -> text();
            case BYTES -> bytes();
            case DECIMAL -> new BigDecimal(new BigInteger(bytes()), in.getInt());
            case DATE -> new Date(TimeUnit.DAYS.toMillis(in.getInt()));
            case TIME -> new Date(in.getInt());
            case TIMESTAMP -> new Date(in.getLong());
            case ARRAY -> array(DataWriter.ifOf(Type.ARRAY, expected));
            case MAP -> map(DataWriter.ifOf(Type.MAP, expected));
            case STRUCT -> struct(DataWriter.ifOf(Type.STRUCT, expected));
        };
    }

    private List<Object> array(Schema expected) {
        List<Object> items = new ArrayList<>();
        for (int left = count(); left > 0; left--) {
            items.add(value(expected == null ? null : expected.valueSchema()));
        }
        return items;
    }

    private Map<Object, Object> map(Schema expected) {
        Map<Object, Object> entries = new LinkedHashMap<>();
        for (int left = count(); left > 0; left--) {
            Object key = value(expected == null ? null : expected.keySchema());
            entries.put(key, value(expected == null ? null : expected.valueSchema()));
        }
        return entries;
    }

    /** Java wants a struct to have the very schema of its place, where the worker only wants the same fields. */
    private Struct struct(Schema expected) {
        Schema own = schema();
        boolean fits = expected != null && (expected == own || expected.fields().equals(own.fields()));
        Struct struct = new Struct(fits ? expected : own);
        for (Field field : struct.schema().fields()) {
            Object value = value(field.schema());
            if (value != null) {
                struct.put(field, value);
            }
        }
        return struct;
    }
}
