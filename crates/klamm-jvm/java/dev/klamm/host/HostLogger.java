package dev.klamm.host;

import org.slf4j.event.Level;
import org.slf4j.helpers.FormattingTuple;
import org.slf4j.helpers.MarkerIgnoringBase;
import org.slf4j.helpers.MessageFormatter;

/** One of SLF4J's loggers. That interface has each method once for each level. */
final class HostLogger extends MarkerIgnoringBase {
    private static final long serialVersionUID = 1;

    private volatile int threshold;

    HostLogger(String name, int threshold) {
        this.name = name;
        this.threshold = threshold;
    }

    void setThreshold(int threshold) {
        this.threshold = threshold;
    }

    private boolean isEnabled(Level level) {
        return level.toInt() >= threshold;
    }

    private void log(Level level, String message, Throwable thrown) {
        if (isEnabled(level)) {
            Logs.log(level, name, message, thrown);
        }
    }

    private void format(Level level, String format, Object... arguments) {
        if (isEnabled(level)) {
            FormattingTuple formatted = MessageFormatter.arrayFormat(format, arguments);
            Logs.log(level, name, formatted.getMessage(), formatted.getThrowable());
        }
    }

    @Override
    public boolean isTraceEnabled() {
        return isEnabled(Level.TRACE);
    }

    @Override
    public void trace(String message) {
        log(Level.TRACE, message, null);
    }

    @Override
    public void trace(String format, Object one) {
        format(Level.TRACE, format, one);
    }

    @Override
    public void trace(String format, Object one, Object two) {
        format(Level.TRACE, format, one, two);
    }

    @Override
    public void trace(String format, Object... all) {
        format(Level.TRACE, format, all);
    }

    @Override
    public void trace(String message, Throwable thrown) {
        log(Level.TRACE, message, thrown);
    }

    @Override
    public boolean isDebugEnabled() {
        return isEnabled(Level.DEBUG);
    }

    @Override
    public void debug(String message) {
        log(Level.DEBUG, message, null);
    }

    @Override
    public void debug(String format, Object one) {
        format(Level.DEBUG, format, one);
    }

    @Override
    public void debug(String format, Object one, Object two) {
        format(Level.DEBUG, format, one, two);
    }

    @Override
    public void debug(String format, Object... all) {
        format(Level.DEBUG, format, all);
    }

    @Override
    public void debug(String message, Throwable thrown) {
        log(Level.DEBUG, message, thrown);
    }

    @Override
    public boolean isInfoEnabled() {
        return isEnabled(Level.INFO);
    }

    @Override
    public void info(String message) {
        log(Level.INFO, message, null);
    }

    @Override
    public void info(String format, Object one) {
        format(Level.INFO, format, one);
    }

    @Override
    public void info(String format, Object one, Object two) {
        format(Level.INFO, format, one, two);
    }

    @Override
    public void info(String format, Object... all) {
        format(Level.INFO, format, all);
    }

    @Override
    public void info(String message, Throwable thrown) {
        log(Level.INFO, message, thrown);
    }

    @Override
    public boolean isWarnEnabled() {
        return isEnabled(Level.WARN);
    }

    @Override
    public void warn(String message) {
        log(Level.WARN, message, null);
    }

    @Override
    public void warn(String format, Object one) {
        format(Level.WARN, format, one);
    }

    @Override
    public void warn(String format, Object one, Object two) {
        format(Level.WARN, format, one, two);
    }

    @Override
    public void warn(String format, Object... all) {
        format(Level.WARN, format, all);
    }

    @Override
    public void warn(String message, Throwable thrown) {
        log(Level.WARN, message, thrown);
    }

    @Override
    public boolean isErrorEnabled() {
        return isEnabled(Level.ERROR);
    }

    @Override
    public void error(String message) {
        log(Level.ERROR, message, null);
    }

    @Override
    public void error(String format, Object one) {
        format(Level.ERROR, format, one);
    }

    @Override
    public void error(String format, Object one, Object two) {
        format(Level.ERROR, format, one, two);
    }

    @Override
    public void error(String format, Object... all) {
        format(Level.ERROR, format, all);
    }

    @Override
    public void error(String message, Throwable thrown) {
        log(Level.ERROR, message, thrown);
    }
}
