package dev.klamm.host;

/** What one session holds: a connector, a task or another plugin. */
interface Service {
    /** Serves one call. It runs on the session's main thread, or on the lane that the worker names. */
    Message call(String op, Message request) throws Exception;

    /** Called once, last, on the main thread. The lanes have ended by then. */
    default void close() throws Exception {}

    /** Called on another thread when the session is overdue to end, after its threads were interrupted. */
    default void abort() {}
}
