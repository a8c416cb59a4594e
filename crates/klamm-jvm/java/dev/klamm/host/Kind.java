package dev.klamm.host;

import java.util.Locale;
import org.apache.kafka.common.config.provider.ConfigProvider;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** The kinds of plugin that discovery lists. */
enum Kind {
    SOURCE(SourceConnector.class, "Connector"),
    SINK(SinkConnector.class, "Connector"),
    CONVERTER(Converter.class, "Converter"),
    HEADER_CONVERTER(HeaderConverter.class, "HeaderConverter"),
    TRANSFORMATION(Transformation.class, "Transformation"),
    PREDICATE(Predicate.class, "Predicate"),
    CONFIG_PROVIDER(ConfigProvider.class, "ConfigProvider");

    private final Class<?> type;
    private final String suffix;

    Kind(Class<?> type, String suffix) {
        this.type = type;
        this.suffix = suffix;
    }

    static Kind of(String label) {
        return valueOf(label.toUpperCase(Locale.ROOT));
    }

    /** The name in the catalog and in the REST API. */
    String label() {
        return name().toLowerCase(Locale.ROOT);
    }

    Class<?> type() {
        return type;
    }

    /** Whether {@code alias} is the simple name of a class of this kind, with or without the kind's suffix. */
    boolean isAlias(String alias, String className) {
        String simple = className.substring(className.lastIndexOf('.') + 1);
        return simple.equals(alias) || simple.equals(alias + suffix);
    }
}
