package dev.klamm.host;

import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Schema.Type;

/**
 * The schemas that have crossed in either direction, by number. The worker keeps the same table, and bounds both by
 * saying when to clear them.
 */
final class SchemaTable {
    /** In place of a number: there is no schema. */
    static final int NONE = -1;
    /** In place of a number: a definition follows, and gets the next number when it ends. */
    static final int NEW = -2;
    /** By their numbers on the wire. */
    static final List<Type> TYPES = List.of(Type.BOOLEAN, Type.INT8, Type.INT16, Type.INT32, Type.INT64,
            Type.FLOAT32, Type.FLOAT64, Type.STRING, Type.BYTES, Type.ARRAY, Type.MAP, Type.STRUCT);

    private final List<Schema> schemas = new ArrayList<>();
    /** By identity, since hashing a schema visits all of it. */
    private final Map<Schema, Integer> numbers = new IdentityHashMap<>();

    void add(Schema schema) {
        numbers.put(schema, schemas.size());
        schemas.add(schema);
    }

    Schema get(int number) {
        return schemas.get(number);
    }

    /** The schema's number, or {@link #NEW}. */
    int numberOf(Schema schema) {
        return numbers.getOrDefault(schema, NEW);
    }

    void clear() {
        schemas.clear();
        numbers.clear();
    }
}
