package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.slf4j.ILoggerFactory;
import org.slf4j.Logger;
import org.slf4j.MDC;
import org.slf4j.event.Level;

/** Sends what plugins log to the worker. Logging never blocks: what does not fit is dropped and counted. */
public final class Logs implements ILoggerFactory {
    /** The key of the logging context that has the task's number. */
    static final String TASK = "klamm.task";

    private static final int MOST_QUEUED = 2048;
    private static final int MOST_IN_FRAME = 128;
    private static final int LONGEST_MESSAGE = 16 << 10;
    private static final BlockingQueue<ObjectNode> QUEUE = new ArrayBlockingQueue<>(MOST_QUEUED);
    private static final AtomicLong DROPPED = new AtomicLong();
    private static final Map<String, HostLogger> LOGGERS = new ConcurrentHashMap<>();
    private static volatile Map<String, String> levels = Map.of();

    /** For SLF4J's binding. */
    public Logs() {}

    @Override
    public Logger getLogger(String name) {
        return LOGGERS.computeIfAbsent(name, own -> new HostLogger(own, threshold(own)));
    }

    static void setLevels(JsonNode all) {
        levels = Json.settings(all);
        LOGGERS.forEach((name, logger) -> logger.setThreshold(threshold(name)));
    }

    /** The level of the longest name that the logger's starts with, as in the worker. */
    private static int threshold(String logger) {
        String chosen = "";
        Map<String, String> all = levels;
        for (String name : all.keySet()) {
            if (logger.startsWith(name) && name.length() > chosen.length()) {
                chosen = name;
            }
        }
        String level = all.getOrDefault(chosen.isEmpty() ? "root" : chosen, "INFO");
        return switch (level) {
            case "OFF", "FATAL" -> Integer.MAX_VALUE;
            case "ALL" -> Integer.MIN_VALUE;
            default -> Level.valueOf(level).toInt();
        };
    }

    static void log(Level level, String logger, String message, Throwable thrown) {
        String text = thrown == null ? String.valueOf(message) : message + "\n" + Errors.trace(thrown);
        if (!QUEUE.offer(event(level, logger, text))) {
            DROPPED.incrementAndGet();
        }
    }

    private static ObjectNode event(Level level, String logger, String text) {
        ObjectNode event = Json.MAPPER.createObjectNode().put("level", level.name()).put("logger", logger);
        event.put("thread", Thread.currentThread().getName()).put("message", Errors.fit(text, LONGEST_MESSAGE));
        String task = MDC.get(TASK);
        return task == null ? event : event.put("task", Integer.parseInt(task));
    }

    static void sendTo(Peer worker) {
        Threads.start("logs", () -> {
            try {
                while (true) {
                    List<ObjectNode> events = new ArrayList<>(List.of(QUEUE.take()));
                    QUEUE.drainTo(events, MOST_IN_FRAME);
                    long dropped = DROPPED.getAndSet(0);
                    if (dropped > 0) {
                        String text = dropped + " log events were dropped, since they came too fast";
                        events.add(event(Level.WARN, Logs.class.getName(), text));
                    }
                    ArrayNode all = Json.MAPPER.createArrayNode().addAll(events);
                    worker.tell("log", Message.of(all));
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        });
    }
}
