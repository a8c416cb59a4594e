package loading;

import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.connect.components.Versioned;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.storage.Converter;

/** Appends the edition that it was configured under. */
public class Stamp implements Converter, Versioned {
    private String edition;

    @Override
    public String version() {
        return Edition.current();
    }

    @Override
    public void configure(Map<String, ?> settings, boolean isKey) {
        edition = Edition.current();
    }

    @Override
    public byte[] fromConnectData(String topic, Schema schema, Object value) {
        return (value + " stamp=" + edition).getBytes(StandardCharsets.UTF_8);
    }

    @Override
    public SchemaAndValue toConnectData(String topic, byte[] value) {
        return new SchemaAndValue(Schema.BYTES_SCHEMA, value);
    }
}
