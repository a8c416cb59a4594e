package stages;

import java.nio.charset.StandardCharsets;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Kafka's JSON, with a header that it needs back. It makes a line's {@link Sample} itself, which then never leaves
 * Java.
 */
public class Tagged extends JsonConverter {
    @Override
    public byte[] fromConnectData(String topic, Headers headers, Schema schema, Object value) {
        headers.add("tag", ("after " + headers.toArray().length).getBytes(StandardCharsets.UTF_8));
        if (value instanceof String line) {
            Struct sample = Sample.of(line);
            return fromConnectData(topic, sample.schema(), sample);
        }
        return fromConnectData(topic, schema, value);
    }

    @Override
    public SchemaAndValue toConnectData(String topic, Headers headers, byte[] value) {
        if (headers.lastHeader("tag") == null) {
            throw new DataException("the tag is missing");
        }
        Struct sample = Sample.of(((Struct) toConnectData(topic, value).value()).getString("line"));
        return new SchemaAndValue(sample.schema(), sample);
    }

    @Override
    public byte[] fromConnectHeader(String topic, String name, Schema schema, Object value) {
        return (name + " is " + value).getBytes(StandardCharsets.UTF_8);
    }

    @Override
    public SchemaAndValue toConnectHeader(String topic, String name, byte[] value) {
        return new SchemaAndValue(Schema.STRING_SCHEMA, name + ": " + new String(value, StandardCharsets.UTF_8));
    }
}
