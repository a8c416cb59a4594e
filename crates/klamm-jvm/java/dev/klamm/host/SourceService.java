package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.common.metrics.internals.PluginMetricsImpl;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One source task. The worker asks for polls ahead of time, on the task's thread, and is told the outcome of each.
 * Its news about what is stored comes on another thread.
 */
final class SourceService implements Service {
    private static final Logger LOG = LoggerFactory.getLogger(SourceService.class);

    private final Peer peer;
    private final Plugins plugins;
    private final JsonNode args;
    private final PluginMetricsImpl metrics;
    /** As in Connect, a task is stopped once its {@code start} was called, whatever came of that. */
    private final AtomicBoolean needsStop = new AtomicBoolean();
    private final SourceTransactions transactions = new SourceTransactions();
    private final SourceLedger ledger = new SourceLedger();
    private volatile Plugin<SourceTask> task;
    private volatile Chain chain;
    private volatile SourceDelivery delivery;
    private SourcePoller poller;
    private boolean commitsEachPoll;
    private boolean isOver;

    SourceService(Peer peer, Plugins plugins, JsonNode args) {
        this.peer = peer;
        this.plugins = plugins;
        this.args = args;
        metrics = Metrics.of(args.get("connector").asText(), args.get("task").asInt());
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        switch (op) {
            case "start" -> {
                return start(Json.settings(request.json().get("settings")), request.json().get("boundaries").asText());
            }
            case "poll" -> poll();
            case "landed" -> landed(request.bytes());
            case "committed" -> delivery.committed();
            case "wind-down" -> windDown();
            default -> throw new IllegalArgumentException("a source task cannot " + op);
        }
        return Message.EMPTY;
    }

    @Override
    public void close() throws Exception {
        windDown();
        if (delivery != null) {
            delivery.finish();
        }
        try {
            stop();
        } finally {
            if (chain != null) {
                chain.close();
            }
            metrics.close();
        }
    }

    /** Some tasks count on a {@code stop} from another thread to end their {@code poll}. */
    @Override
    public void abort() {
        windDown();
        try {
            stop();
        } catch (Exception failure) {
            LOG.error("stop failed", failure);
        }
    }

    private Message start(Map<String, String> settings, String boundaries) throws Exception {
        chain = new Chain(plugins, args, why -> peer.tell("waiting", Message.of(Collections.singletonMap("why", why))));
        task = plugins.create(
                SourceTask.class, settings.get("task.class"), args.path("connectorClass").textValue(), null);
        SourceCallbacks callbacks = new SourceCallbacks(task);
        boolean listens = callbacks.listens();
        commitsEachPoll = boundaries.equals("poll");
        delivery = boundaries.equals("none")
                ? new SourceAtLeastOnce(callbacks, args.get("connector").asText() + "-" + args.get("task"))
                : new SourceExactlyOnce(callbacks, boundaries.equals("interval") ? transactions : null);
        poller = new SourcePoller(peer, chain, transactions, listens ? ledger : null, delivery, args.path("settings"));
        SourceContext context =
                new SourceContext(peer, settings, boundaries.equals("connector") ? transactions : null, metrics);
        needsStop.set(true);
        task.run(own -> {
            own.initialize(context);
            own.start(settings);
        });
        return Message.of(Map.of("listens", listens));
    }

    private void poll() {
        try {
            if (isOver || !delivery.awaitTurn()) {
                peer.tell("ended", Message.EMPTY);
                return;
            }
            List<SourceRecord> records;
            try {
                records = task.call(SourceTask::poll);
            } catch (RetriableException | org.apache.kafka.common.errors.RetriableException failure) {
                peer.tell("retry", Message.of(Errors.describe(failure)));
                return;
            }
            if (commitsEachPoll && records != null && !records.isEmpty()) {
                transactions.commitTransaction();
            }
            isOver = !poller.send(records == null ? List.of() : records);
        } catch (Throwable failure) {
            isOver = true;
            peer.tell("failed", Message.of(Errors.describe(failure)));
        }
    }

    private void landed(ByteBuffer lots) {
        while (lots.hasRemaining()) {
            delivery.settled(ledger.settle(lots));
        }
    }

    private void windDown() {
        if (delivery != null) {
            delivery.windDown();
        }
        if (chain != null) {
            chain.stop();
        }
    }

    /** A second caller waits for the first, so that the session lasts as long as a {@code stop} that hangs. */
    private synchronized void stop() throws Exception {
        if (needsStop.getAndSet(false)) {
            task.run(SourceTask::stop);
        }
    }
}
