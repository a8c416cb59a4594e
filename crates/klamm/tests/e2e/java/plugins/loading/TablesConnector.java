package loading;

import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.stream.Stream;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Importance;
import org.apache.kafka.common.config.ConfigDef.Type;
import org.apache.kafka.common.config.ConfigDef.Width;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Emits one record that tells what the connector could load, and which offset it found. */
public class TablesConnector extends SourceConnector {
    private static final String AT_INITIALISATION = Edition.current();
    private static final String SERVICE = ServiceLoader.load(Dialect.class).findFirst()
            .map(found -> found.getClass().getSimpleName()).orElse("none");
    private static final Map<String, String> PARTITION = Map.of("table", "all");

    private final String atConstruction = Edition.current();
    private Map<String, String> settings;

    /** A service that only this plugin knows. */
    public interface Dialect {
    }

    public static class Plain implements Dialect {
    }

    @Override
    public String version() {
        return String.join("/", Stream.of(AT_INITIALISATION, atConstruction, Edition.current()).distinct().toList());
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef()
                .define("topic", Type.STRING, Importance.HIGH, "Where to write.")
                .define("dialect", Type.CLASS, "loading.TablesConnector$Plain", Importance.LOW, "How to speak.")
                .define("password", Type.PASSWORD, null, Importance.HIGH, "How to log in.")
                .define("rows", Type.INT, 5, ConfigDef.Range.between(1, 9), Importance.LOW, "How many at once.")
                .define("database", Type.STRING, "", Importance.HIGH, "What to open.", "Data", 1, Width.NONE,
                        "Database", List.of("table.include.list"))
                .define("table.include.list", Type.LIST, "", Importance.HIGH, "What to read.", "Data", 2, Width.LONG,
                        "Tables", new Tables())
                .defineInternal("trace.level", Type.INT, 0, Importance.LOW);
    }

    @Override
    public Config validate(Map<String, String> given) {
        Config config = super.validate(given);
        config.configValues().stream()
                .filter(value -> value.name().equals("database") && "locked".equals(value.value()))
                .forEach(value -> value.addErrorMessage("The database is locked"));
        return config;
    }

    @Override
    public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> given) {
        return ExactlyOnceSupport.UNSUPPORTED;
    }

    @Override
    public boolean alterOffsets(Map<String, String> given, Map<Map<String, ?>, Map<String, ?>> offsets) {
        Map<String, ?> offset = offsets.get(PARTITION);
        if (offset != null && !(offset.get("row") instanceof Number)) {
            throw new ConnectException("A row must be a number");
        }
        return true;
    }

    @Override
    public void start(Map<String, String> given) {
        settings = new HashMap<>(given);
        try {
            String driver = DriverManager.getDriver("jdbc:own").getClass().getSimpleName();
            settings.put("text", "connector=" + version() + " service=" + SERVICE + " driver=" + driver
                    + " offset=" + context().offsetStorageReader().offset(PARTITION));
        } catch (SQLException e) {
            throw new ConnectException(e);
        }
    }

    @Override
    public Class<? extends Task> taskClass() {
        return Once.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int max) {
        return List.of(settings);
    }

    @Override
    public void stop() {
    }

    private static final class Tables implements ConfigDef.Recommender {
        @Override
        public List<Object> validValues(String name, Map<String, Object> parsed) {
            return List.of(parsed.get("database") + ".orders");
        }

        @Override
        public boolean visible(String name, Map<String, Object> parsed) {
            return !"".equals(parsed.get("database"));
        }
    }

    public static class Once extends SourceTask {
        private SourceRecord waiting;

        @Override
        public String version() {
            return Edition.current();
        }

        @Override
        public void start(Map<String, String> given) {
            String text = given.get("text") + " task=" + version();
            waiting = new SourceRecord(PARTITION, Map.of("row", 1), given.get("topic"), null, text);
        }

        @Override
        public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(50);
            List<SourceRecord> records = waiting == null ? null : List.of(waiting);
            waiting = null;
            return records;
        }

        @Override
        public void stop() {
        }
    }
}
