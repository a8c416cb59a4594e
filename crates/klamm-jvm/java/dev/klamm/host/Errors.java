package dev.klamm.host;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.connect.errors.RetriableException;

/** What the worker learns of an exception. */
final class Errors {
    private static final int LONGEST_TRACE = 32 << 10;
    private static final int LONGEST_MESSAGE = 8 << 10;
    /** A ConfigException keeps its key only in its message. */
    private static final Pattern KEY = Pattern.compile("(?:for configuration|required configuration) \"?([^\\s\":]+)");

    private Errors() {}

    static ObjectNode describe(Throwable caught) {
        ObjectNode json = Json.MAPPER.createObjectNode();
        Throwable thrown = caught;
        if (thrown instanceof Chain.Failure failure) {
            thrown = failure.getCause();
            json.put("stage", failure.stage()).put("plugin", failure.plugin()).put("outage", Outages.isOne(thrown));
        }
        if (thrown instanceof InvocationTargetException && thrown.getCause() != null) {
            thrown = thrown.getCause();
        }
        String message = fit(String.valueOf(thrown.getMessage()), LONGEST_MESSAGE);
        json.put("class", thrown.getClass().getName()).put("message", message);
        json.put("trace", fit(trace(thrown), LONGEST_TRACE)).put("retriable", isRetriable(thrown));
        Matcher key = KEY.matcher(message);
        return thrown instanceof ConfigException && key.find() ? json.put("setting", key.group(1)) : json;
    }

    static boolean isRetriable(Throwable thrown) {
        return thrown instanceof RetriableException
                || thrown instanceof org.apache.kafka.common.errors.RetriableException;
    }

    static String trace(Throwable thrown) {
        StringWriter text = new StringWriter();
        thrown.printStackTrace(new PrintWriter(text));
        return text.toString().stripTrailing();
    }

    /** At most this long, and without half a surrogate pair, which no UTF-8 can hold. */
    static String fit(String text, int limit) {
        String cut = text.length() > limit ? text.substring(0, limit) + "\u2026" : text;
        return new String(cut.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8);
    }
}
