package stages;

import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;

/** A value with every type. Each has schemas of its own, so that a few hundred overflow any table of them. */
final class Sample {
    private Sample() {}

    static Struct of(String line) {
        Schema inner = SchemaBuilder.struct().name("Inner").optional().field("day", Date.SCHEMA).build();
        Schema schema = SchemaBuilder.struct().name("Sample").version(2).doc("Größe").parameter("z", "1")
                .parameter("a", "2")
                .field("line", Schema.STRING_SCHEMA)
                .field("flag", Schema.BOOLEAN_SCHEMA)
                .field("int8", SchemaBuilder.int8().defaultValue((byte) 3).build())
                .field("int16", SchemaBuilder.int16().build())
                .field("int32", SchemaBuilder.int32().build())
                .field("int64", SchemaBuilder.int64().build())
                .field("float32", Schema.FLOAT32_SCHEMA)
                .field("float64", Schema.FLOAT64_SCHEMA)
                .field("bytes", Schema.BYTES_SCHEMA)
                .field("absent", SchemaBuilder.string().optional().defaultValue("fallback").build())
                .field("price", Decimal.builder(2).defaultValue(new BigDecimal("1.50")).build())
                .field("time", Time.SCHEMA)
                .field("instant", Timestamp.SCHEMA)
                .field("inners", SchemaBuilder.array(inner).build())
                .field("lists", SchemaBuilder.map(Schema.INT32_SCHEMA,
                        SchemaBuilder.array(Time.SCHEMA).build()).build())
                .build();
        return new Struct(schema).put("line", line).put("flag", true).put("int8", Byte.MIN_VALUE)
                .put("int16", Short.MIN_VALUE).put("int32", Integer.MIN_VALUE).put("int64", Long.MIN_VALUE)
                .put("float32", 0.1f).put("float64", -0.1).put("bytes", new byte[] {0, -1})
                .put("price", new BigDecimal("-123456789012345678901234567890123456789012.34"))
                .put("time", new java.util.Date(86_399_999)).put("instant", new java.util.Date(-1))
                .put("inners", Arrays.asList(new Struct(inner).put("day", new java.util.Date(-86_400_000)), null))
                .put("lists", Map.of(7, List.of(new java.util.Date(5))));
    }
}
