import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Date;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;

/** Connect's data as tagged JSON. The format is described in the differential tests' {@code tagged.rs}. */
final class Tagged {
    static final JsonNodeFactory JSON = JsonNodeFactory.instance;
    static final HexFormat HEX = HexFormat.of();

    private Tagged() {}

    static ConnectRecord<?> readRecord(JsonNode node) throws ReflectiveOperationException {
        SchemaAndValue key = readData(node.get("key"));
        SchemaAndValue value = readData(node.get("value"));
        var headers = new ConnectHeaders();
        for (JsonNode header : node.get("headers")) {
            headers.add(header.get(0).textValue(), readData(header.get(1)));
        }
        String topic = node.get("topic").textValue();
        Integer partition = node.hasNonNull("partition") ? node.get("partition").intValue() : null;
        Long timestamp = node.hasNonNull("timestamp") ? node.get("timestamp").longValue() : null;
        if (node.hasNonNull("offset")) {
            return new SinkRecord(topic, partition, key.schema(), key.value(), value.schema(), value.value(),
                node.get("offset").longValue(), timestamp, TimestampType.CREATE_TIME, headers);
        }
        return new SourceRecord(null, null, topic, partition, key.schema(), key.value(),
            value.schema(), value.value(), timestamp, headers);
    }

    static JsonNode writeRecord(ConnectRecord<?> record) {
        ObjectNode node = JSON.objectNode()
            .put("topic", record.topic())
            .put("partition", record.kafkaPartition())
            .put("timestamp", record.timestamp())
            .put("offset", record instanceof SinkRecord sink ? Long.valueOf(sink.kafkaOffset()) : null);
        node.set("key", writeData(record.keySchema(), record.key()));
        node.set("value", writeData(record.valueSchema(), record.value()));
        ArrayNode headers = node.putArray("headers");
        record.headers().forEach(own -> headers.addArray().add(own.key()).add(writeData(own.schema(), own.value())));
        return node;
    }

    static SchemaAndValue readData(JsonNode node) throws ReflectiveOperationException {
        Schema schema = readSchema(node.get(0));
        return new SchemaAndValue(schema, readValue(schema, node.get(1)));
    }

    static JsonNode writeData(Schema schema, Object value) {
        return JSON.arrayNode().add(writeSchema(schema)).add(writeValue(schema, value));
    }

    private static Schema readSchema(JsonNode node) throws ReflectiveOperationException {
        if (node == null || node.isNull()) {
            return null;
        }
        var type = Schema.Type.valueOf(node.get("type").textValue().toUpperCase(Locale.ROOT));
        Map<String, String> parameters = node.has("parameters") ? new LinkedHashMap<>() : null;
        for (JsonNode pair : node.path("parameters")) {
            parameters.put(pair.get(0).textValue(), pair.get(1).textValue());
        }
        List<Field> fields = type == Schema.Type.STRUCT ? new ArrayList<>() : null;
        for (JsonNode pair : node.path("fields")) {
            fields.add(new Field(pair.get(0).textValue(), fields.size(), readSchema(pair.get(1))));
        }
        boolean optional = node.has("optional");
        String name = node.path("name").textValue();
        Integer version = node.has("version") ? node.get("version").intValue() : null;
        String doc = node.path("doc").textValue();
        Schema keys = readSchema(node.get("keys"));
        Schema items = readSchema(node.get("items"));
        Schema schema = new ConnectSchema(type, optional, null, name, version, doc, parameters, fields, keys, items);
        if (!node.has("default")) {
            return schema;
        }
        Object fallback = readValue(schema, node.get("default"));
        return new ConnectSchema(type, optional, fallback, name, version, doc, parameters, fields, keys, items);
    }

    private static JsonNode writeSchema(Schema schema) {
        if (schema == null) {
            return JSON.nullNode();
        }
        ObjectNode node = JSON.objectNode().put("type", schema.type().getName())
            .put("name", schema.name()).put("version", schema.version()).put("doc", schema.doc());
        if (schema.isOptional()) {
            node.put("optional", true);
        }
        if (schema.parameters() != null && !schema.parameters().isEmpty()) {
            ArrayNode pairs = node.putArray("parameters");
            schema.parameters().forEach((name, value) -> pairs.addArray().add(name).add(value));
        }
        node.set("default", writeValue(schema, schema.defaultValue()));
        node.set("keys", writeSchema(keys(schema)));
        node.set("items", writeSchema(items(schema)));
        if (schema.type() == Schema.Type.STRUCT) {
            node.set("fields", writeFields(schema));
        }
        node.properties().removeIf(entry -> entry.getValue().isNull());
        return node;
    }

    private static JsonNode writeFields(Schema schema) {
        ArrayNode pairs = JSON.arrayNode();
        schema.fields().forEach(field -> pairs.addArray().add(field.name()).add(writeSchema(field.schema())));
        return pairs;
    }

    private static Object readValue(Schema declared, JsonNode node) throws ReflectiveOperationException {
        if (node.isNull()) {
            return null;
        }
        if (node.isBoolean()) {
            return node.booleanValue();
        }
        if (node.isTextual()) {
            String[] parts = node.textValue().split(":", 2);
            return readScalar(parts[0], parts[1]);
        }
        if (node.has("array")) {
            List<Object> list = new ArrayList<>();
            for (JsonNode item : node.get("array")) {
                list.add(readValue(items(declared), item));
            }
            return list;
        }
        if (node.has("map")) {
            Map<Object, Object> map = new LinkedHashMap<>();
            for (JsonNode pair : node.get("map")) {
                map.put(readValue(keys(declared), pair.get(0)), readValue(items(declared), pair.get(1)));
            }
            return map;
        }
        var struct = new Struct(node.has("schema") ? readSchema(node.get("schema")) : declared);
        // Struct.put would refuse the values that do not fit, which tests send on purpose.
        var slots = Struct.class.getDeclaredField("values");
        slots.setAccessible(true);
        Object[] values = (Object[]) slots.get(struct);
        for (Field field : struct.schema().fields()) {
            values[field.index()] = readValue(field.schema(), node.get("struct").get(field.index()));
        }
        return struct;
    }

    private static Object readScalar(String tag, String text) {
        return switch (tag) {
            case "int8" -> Byte.valueOf(text);
            case "int16" -> Short.valueOf(text);
            case "int32" -> Integer.valueOf(text);
            case "int64" -> Long.valueOf(text);
            case "float32" -> Float.valueOf(Float.intBitsToFloat(Integer.parseUnsignedInt(text, 16)));
            case "float64" -> Double.valueOf(Double.longBitsToDouble(Long.parseUnsignedLong(text, 16)));
            case "string" -> text;
            case "bytes" -> HEX.parseHex(text);
            case "instant", "Date", "Time", "Timestamp" -> new Date(Long.parseLong(text));
            case "decimal" -> {
                String[] parts = text.split(":");
                yield new BigDecimal(new BigInteger(HEX.parseHex(parts[0])), Integer.parseInt(parts[1]));
            }
            default -> throw new IllegalArgumentException("unknown tag " + tag);
        };
    }

    private static JsonNode writeValue(Schema declared, Object value) {
        if (value == null) {
            return JSON.nullNode();
        }
        if (value instanceof Boolean flag) {
            return JSON.booleanNode(flag);
        }
        ObjectNode node = JSON.objectNode();
        if (value instanceof List<?> list) {
            ArrayNode all = node.putArray("array");
            list.forEach(item -> all.add(writeValue(items(declared), item)));
        } else if (value instanceof Map<?, ?> map) {
            ArrayNode all = node.putArray("map");
            map.forEach((key, item) ->
                all.addArray().add(writeValue(keys(declared), key)).add(writeValue(items(declared), item)));
        } else if (value instanceof Struct struct) {
            ArrayNode all = node.putArray("struct");
            for (Field field : struct.schema().fields()) {
                all.add(writeValue(field.schema(), struct.getWithoutDefault(field.name())));
            }
            if (!describes(declared, struct.schema())) {
                node.set("schema", writeSchema(struct.schema()));
            }
        } else {
            return JSON.textNode(writeScalar(value));
        }
        return node;
    }

    private static String writeScalar(Object value) {
        if (value instanceof Byte || value instanceof Short || value instanceof Integer || value instanceof Long) {
            return ConnectSchema.schemaType(value.getClass()).getName() + ":" + value;
        } else if (value instanceof Float number) {
            return "float32:" + Integer.toHexString(Float.floatToIntBits(number));
        } else if (value instanceof Double number) {
            return "float64:" + Long.toHexString(Double.doubleToLongBits(number));
        } else if (value instanceof String text) {
            return "string:" + wellFormed(text);
        } else if (value instanceof byte[] bytes) {
            return "bytes:" + HEX.formatHex(bytes);
        } else if (value instanceof ByteBuffer bytes) {
            return "bytes:" + HEX.formatHex(Utils.toArray(bytes));
        } else if (value instanceof Date date) {
            return "instant:" + date.getTime();
        } else if (value instanceof BigDecimal number) {
            return "decimal:" + HEX.formatHex(number.unscaledValue().toByteArray()) + ":" + number.scale();
        }
        return value.getClass().getName() + ":" + value;
    }

    /** Puts a question mark for each lone surrogate, as writing the text to Kafka would. */
    static String wellFormed(String text) {
        return new String(text.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8);
    }

    private static boolean describes(Schema declared, Schema own) {
        return declared == own || declared != null && declared.type() == Schema.Type.STRUCT
            && Objects.equals(declared.name(), own.name()) && Objects.equals(declared.version(), own.version())
            && writeFields(declared).equals(writeFields(own));
    }

    private static Schema keys(Schema schema) {
        return schema != null && schema.type() == Schema.Type.MAP ? schema.keySchema() : null;
    }

    private static Schema items(Schema schema) {
        boolean has = schema != null && (schema.type() == Schema.Type.MAP || schema.type() == Schema.Type.ARRAY);
        return has ? schema.valueSchema() : null;
    }
}
