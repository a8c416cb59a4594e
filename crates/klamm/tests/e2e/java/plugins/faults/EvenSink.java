package faults;

import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkTask;

/** Has no tasks, and accepts only even offsets. */
public class EvenSink extends SinkConnector {
    @Override
    public boolean alterOffsets(Map<String, String> settings, Map<TopicPartition, Long> offsets) {
        if (offsets.values().stream().anyMatch(offset -> offset != null && offset % 2 == 1)) {
            throw new ConnectException("An offset is odd in " + offsets);
        }
        return true;
    }

    @Override
    public String version() {
        return "0.9";
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public void start(Map<String, String> settings) {
    }

    @Override
    public Class<? extends Task> taskClass() {
        return SinkTask.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int max) {
        return List.of();
    }

    @Override
    public void stop() {
    }
}
