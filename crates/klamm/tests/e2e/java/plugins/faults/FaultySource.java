package faults;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Timer;
import java.util.TimerTask;
import java.util.stream.IntStream;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.ConnectorContext;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.source.SourceConnector;

/** A source that can be struck in every call. */
public class FaultySource extends SourceConnector {
    private Map<String, String> settings;
    private Timer watcher;

    public FaultySource() {
        Faults.strike("connector.new");
    }

    @Override
    public String version() {
        return "0.9";
    }

    @Override
    public ConfigDef config() {
        Faults.strike("connector.config");
        return new ConfigDef();
    }

    @Override
    public Config validate(Map<String, String> given) {
        Faults.strike(given.get("name"), "connector.validate");
        return super.validate(given);
    }

    @Override
    public void initialize(ConnectorContext given) {
        Faults.strike("connector.initialize");
        super.initialize(given);
    }

    @Override
    public void start(Map<String, String> given) {
        settings = given;
        Faults.strike("connector.start");
        watcher = new Timer();
        watcher.schedule(new Watch(), 0, 100);
    }

    @Override
    public Class<? extends Task> taskClass() {
        return FaultyTask.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int max) {
        Faults.strike("connector.tasks");
        return IntStream.range(0, "grow".equals(order()) ? max : Integer.parseInt(settings.getOrDefault("tasks", "1")))
                .mapToObj(this::taskConfig)
                .toList();
    }

    private Map<String, String> taskConfig(int id) {
        Map<String, String> own = new HashMap<>(settings);
        own.put("id", String.valueOf(id));
        return own;
    }

    private String order() {
        return Faults.read(settings.get("name") + ".order");
    }

    @Override
    public void stop() {
        if (watcher != null) {
            watcher.cancel();
        }
        Faults.strike("connector.stop");
    }

    /** Calls the context from a thread of its own, once for each new order. */
    private final class Watch extends TimerTask {
        private String obeyed;

        @Override
        public void run() {
            String order = order();
            if ("grow".equals(order) && !order.equals(obeyed)) {
                context().requestTaskReconfiguration();
            } else if ("raise".equals(order) && !order.equals(obeyed)) {
                context().raiseError(new IllegalStateException("raised on order"));
            }
            obeyed = order;
        }
    }
}
