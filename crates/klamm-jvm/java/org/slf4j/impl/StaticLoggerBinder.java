package org.slf4j.impl;

import dev.klamm.host.Logs;
import org.slf4j.ILoggerFactory;

/** SLF4J 1.7 finds its binding by this name. */
public final class StaticLoggerBinder {
    private static final StaticLoggerBinder SINGLETON = new StaticLoggerBinder();

    private final ILoggerFactory factory = new Logs();

    private StaticLoggerBinder() {}

    public static StaticLoggerBinder getSingleton() {
        return SINGLETON;
    }

    public ILoggerFactory getLoggerFactory() {
        return factory;
    }

    public String getLoggerFactoryClassStr() {
        return Logs.class.getName();
    }
}
