import java.util.Map;
import org.apache.kafka.connect.file.FileStreamSourceConnector;

/** A source that does not vouch for a change of its offsets. All of Kafka's own sources do. */
public final class UnvouchingSource extends FileStreamSourceConnector {
    @Override
    public boolean alterOffsets(Map<String, String> config, Map<Map<String, ?>, Map<String, ?>> offsets) {
        return false;
    }
}
