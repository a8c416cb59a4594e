package dev.klamm.host;

import java.lang.reflect.InvocationTargetException;

/** A plugin's object. This is the only way to it, and the only place that sets the context class loader. */
final class Plugin<T> {
    private final T instance;
    private final ClassLoader loader;

    private Plugin(T instance, ClassLoader loader) {
        this.instance = instance;
        this.loader = loader;
    }

    /** A call that gives a result. */
    interface Call<T, R> {
        R on(T plugin) throws Exception;
    }

    /** A call that gives none. */
    interface Run<T> {
        void on(T plugin) throws Exception;
    }

    /** The class's static initialiser runs here too, unless it has run. */
    static <T> Plugin<T> build(Class<? extends T> type, ClassLoader loader) throws Exception {
        try {
            return new Plugin<>(under(loader, type, own -> own.getDeclaredConstructor().newInstance()), loader);
        } catch (InvocationTargetException e) {
            if (e.getCause() instanceof Error error) {
                throw error;
            }
            throw e.getCause() instanceof Exception cause ? cause : e;
        }
    }

    /** Runs any code that may touch a location's classes. */
    static <T, R> R under(ClassLoader loader, T subject, Call<T, R> body) throws Exception {
        Thread thread = Thread.currentThread();
        ClassLoader before = thread.getContextClassLoader();
        thread.setContextClassLoader(loader);
        try {
            return body.on(subject);
        } finally {
            thread.setContextClassLoader(before);
        }
    }

    <R> R call(Call<T, R> body) throws Exception {
        return under(loader, instance, body);
    }

    void run(Run<T> body) throws Exception {
        call(own -> {
            body.on(own);
            return null;
        });
    }

    String className() {
        return instance.getClass().getName();
    }

    ClassLoader loader() {
        return loader;
    }
}
