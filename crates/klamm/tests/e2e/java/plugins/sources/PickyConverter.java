package sources;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.StringConverter;

/** Refuses the value {@code bad}, and needs a registry on the loopback {@code port} for {@code remote}. */
public final class PickyConverter extends StringConverter {
    private Object port;

    @Override
    public void configure(Map<String, ?> settings, boolean isKey) {
        super.configure(settings, isKey);
        port = settings.get("port");
    }

    @Override
    public byte[] fromConnectData(String topic, Schema schema, Object value) {
        if ("bad".equals(value)) {
            throw new DataException("a refused value");
        }
        if ("remote".equals(value)) {
            try {
                new Socket(InetAddress.getLoopbackAddress(), Integer.parseInt(port.toString())).close();
            } catch (IOException failure) {
                throw new DataException("the registry is away", failure);
            }
        }
        return super.fromConnectData(topic, schema, value);
    }
}
