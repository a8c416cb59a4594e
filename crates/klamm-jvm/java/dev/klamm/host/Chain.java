package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.metrics.Monitorable;
import org.apache.kafka.common.metrics.internals.PluginMetricsImpl;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The converters, transforms and predicates of one task of a Java connector. A retry that is ended by a stop throws a
 * CancellationException, which is no Failure, so that no record is given up on for it.
 */
final class Chain implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Chain.class);
    private static final String TRANSFORMATION = "TRANSFORMATION";

    private final Plugins plugins;
    private final JsonNode args;
    private final Map<String, String> settings;
    private final Retries retries;
    private final List<AutoCloseable> toClose = new ArrayList<>();
    private final List<Link> links = new ArrayList<>();
    private Plugin<Converter> key;
    private Plugin<Converter> value;
    private Plugin<HeaderConverter> header;

    /** An exception of one stage over one record. */
    static final class Failure extends Exception {
        private static final long serialVersionUID = 1;

        private final String stage;
        private final String plugin;

        Failure(String stage, String plugin, Exception cause) {
            super(cause.getMessage(), cause, false, false);
            this.stage = stage;
            this.plugin = plugin;
        }

        String stage() {
            return stage;
        }

        String plugin() {
            return plugin;
        }
    }

    /** Connect's interfaces are generic in the kind of record, which a chain does not know. */
    @SuppressWarnings("rawtypes")
    private record Link(Plugin<Transformation> transform, Plugin<Predicate> predicate, boolean answer) {}

    /** {@code waiting} hears why a record waits, and null afterwards. */
    Chain(Plugins plugins, JsonNode args, Consumer<String> waiting) throws Exception {
        this.plugins = plugins;
        this.args = args;
        settings = Json.settings(args.path("settings"));
        retries = new Retries(settings, waiting);
        try {
            key = converter("key", true);
            value = converter("value", false);
            header = stage(HeaderConverter.class, "header.converter", "header.converter.",
                    Map.of("converter", "header"),
                    (own, config) -> {
                        config.put("converter.type", "header");
                        own.configure(config);
                    });
            for (String alias : settings.getOrDefault("transforms", "").split(",")) {
                if (!alias.isBlank()) {
                    links.add(link(alias.trim()));
                }
            }
        } catch (Throwable thrown) {
            close();
            throw thrown;
        }
    }

    private interface Configure<T> {
        void with(T plugin, Map<String, String> config) throws Exception;
    }

    private Plugin<Converter> converter(String part, boolean isKey) throws Exception {
        return stage(Converter.class, part + ".converter", part + ".converter.", Map.of("converter", part),
                (own, config) -> own.configure(config, isKey));
    }

    @SuppressWarnings({"rawtypes", "unchecked"})
    private Link link(String alias) throws Exception {
        String prefix = "transforms." + alias + ".";
        Plugin<Transformation> transform = stage(Transformation.class, prefix + "type", prefix,
                Map.of("transformation", alias), (own, config) -> {
                    config.keySet().removeAll(List.of("predicate", "negate"));
                    own.configure(config);
                });
        String name = settings.getOrDefault(prefix + "predicate", "").trim();
        if (name.isEmpty()) {
            return new Link(transform, null, true);
        }
        String own = "predicates." + name + ".";
        Plugin<Predicate> predicate = stage(Predicate.class, own + "type", own,
                Map.of("transformation", alias, "predicate", name), Predicate::configure);
        boolean negates = Boolean.parseBoolean(settings.getOrDefault(prefix + "negate", "").trim());
        return new Link(transform, predicate, !negates);
    }

    private <T> Plugin<T> stage(Class<T> type, String naming, String prefix, Map<String, String> tags,
            Configure<T> configure) throws Exception {
        Map<String, String> config = Json.under(settings, prefix);
        String version = config.remove("plugin.version");
        Plugin<T> plugin = plugins.create(type, settings.get(naming), args.path("connectorClass").textValue(), version);
        toClose.add(() -> plugin.run(own -> ((AutoCloseable) own).close()));
        plugin.run(own -> {
            configure.with(own, config);
            if (own instanceof Monitorable monitorable) {
                PluginMetricsImpl metrics = Metrics.of(args.path("connector").textValue(), args.get("task"), tags);
                toClose.add(metrics);
                monitorable.withPluginMetrics(metrics);
            }
        });
        return plugin;
    }

    private <T, R> R attempt(String stage, Plugin<T> plugin, Plugin.Call<T, R> call) throws Failure {
        try {
            return plugin.call(call);
        } catch (Exception first) {
            try {
                return retries.insist(plugin, call, first);
            } catch (InterruptedException stopped) {
                throw new CancellationException("the task was stopped while " + plugin.className() + " was retried");
            } catch (Exception last) {
                throw new Failure(stage, plugin.className(), last);
            }
        }
    }

    /** Returns null if a transform drops the record. */
    @SuppressWarnings("unchecked")
    <R extends ConnectRecord<R>> R transform(R record) throws Failure {
        R result = record;
        for (int at = 0; at < links.size() && result != null; at++) {
            Link link = links.get(at);
            R input = result;
            if (link.predicate == null
                    || attempt(TRANSFORMATION, link.predicate, own -> own.test(input)) == link.answer) {
                result = (R) attempt(TRANSFORMATION, link.transform, own -> own.apply(input));
            }
        }
        return result;
    }

    /** The headers come first, since a converter may add to them. */
    ProducerRecord<byte[], byte[]> serialize(ConnectRecord<?> record) throws Failure {
        String topic = record.topic();
        Headers headers = new RecordHeaders();
        for (org.apache.kafka.connect.header.Header one : record.headers()) {
            headers.add(one.key(), attempt("HEADER_CONVERTER", header,
                    own -> own.fromConnectHeader(topic, one.key(), one.schema(), one.value())));
        }
        byte[] keyBytes = attempt("KEY_CONVERTER", key,
                own -> own.fromConnectData(topic, headers, record.keySchema(), record.key()));
        byte[] valueBytes = attempt("VALUE_CONVERTER", value,
                own -> own.fromConnectData(topic, headers, record.valueSchema(), record.value()));
        return new ProducerRecord<>(topic, record.kafkaPartition(), timestamp(record.timestamp()), keyBytes, valueBytes,
                headers);
    }

    SinkRecord deserialize(ConsumerRecord<byte[], byte[]> record) throws Failure {
        String topic = record.topic();
        SchemaAndValue keyData = attempt("KEY_CONVERTER", key,
                own -> own.toConnectData(topic, record.headers(), record.key()));
        SchemaAndValue valueData = attempt("VALUE_CONVERTER", value,
                own -> own.toConnectData(topic, record.headers(), record.value()));
        ConnectHeaders headers = new ConnectHeaders();
        for (Header one : record.headers()) {
            headers.add(one.key(), attempt("HEADER_CONVERTER", header,
                    own -> own.toConnectHeader(topic, one.key(), one.value())));
        }
        return new SinkRecord(topic, record.partition(), keyData.schema(), keyData.value(), valueData.schema(),
                valueData.value(), record.offset(), timestamp(record.timestamp()), record.timestampType(), headers);
    }

    /** Kafka's -1 means that there is none. */
    private static Long timestamp(Long given) {
        return given == null || given == -1 ? null : given;
    }

    /** Ends a retry, from any thread. */
    void stop() {
        retries.stop();
    }

    @Override
    public void close() {
        for (AutoCloseable own : toClose) {
            try {
                own.close();
            } catch (Exception e) {
                LOG.warn("a converter, transform or predicate did not close", e);
            }
        }
        toClose.clear();
    }
}
