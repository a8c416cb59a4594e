package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.metrics.internals.PluginMetricsImpl;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** A sink task and its chain. The worker decides the order of the calls, and all of them run on the task's thread. */
final class SinkService implements Service {
    private final Plugin<SinkTask> task;
    private final Chain chain;
    private final PluginMetricsImpl metrics;
    private final SinkIntake intake;
    private final SinkConsumer consumer;
    private final SinkReporter reporter;
    private final SinkContext context;
    private boolean wasStarted;

    SinkService(Peer peer, Plugins plugins, JsonNode args) throws Exception {
        Map<String, String> settings = Json.settings(args.path("taskSettings"));
        String connector = args.path("connectorClass").textValue();
        task = plugins.create(SinkTask.class, settings.get("task.class"), connector, null);
        chain = new Chain(plugins, args, cause -> peer.tell("waiting", Message.of(cause)));
        metrics = Metrics.of(args.path("connector").textValue(), args.get("task"));
        intake = new SinkIntake(chain, peer);
        consumer = new SinkConsumer(peer);
        reporter = new SinkReporter(peer, chain, "reporter-" + Thread.currentThread().getName());
        boolean takesReports = args.path("takesReports").asBoolean();
        context = new SinkContext(peer, consumer, settings, takesReports ? reporter : null, metrics);
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        switch (op) {
            case "start" -> start();
            case "open" -> open(SinkWire.partitions(request.json()));
            case "put" -> put(intake.prepare(SinkWire.records(request.bytes())));
            case "preCommit" -> {
                return SinkWire.of(preCommit(SinkWire.offsets(request.json())));
            }
            case "close" -> close(SinkWire.partitions(request.json()));
            case "halt" -> chain.stop();
            default -> throw new IllegalArgumentException("a sink task has no call " + op);
        }
        return Message.EMPTY;
    }

    @Override
    public void close() throws Exception {
        try (chain; metrics) {
            if (wasStarted) {
                task.run(SinkTask::stop);
            }
        } finally {
            reporter.close();
        }
    }

    @Override
    public void abort() {
        chain.stop();
    }

    private void start() throws Exception {
        wasStarted = true;
        task.run(own -> {
            own.initialize(context);
            own.start(context.configs());
        });
    }

    private void open(List<TopicPartition> partitions) throws Exception {
        consumer.gain(partitions);
        task.run(own -> own.open(partitions));
    }

    private void put(List<SinkRecord> records) throws Exception {
        try {
            task.run(own -> own.put(records));
        } catch (RetriableException clients) {
            // Only Connect's class of this name says that a task can take the same records again.
            throw new ConnectException(clients.toString(), clients);
        }
        intake.forget();
    }

    private Map<TopicPartition, OffsetAndMetadata> preCommit(Map<TopicPartition, OffsetAndMetadata> given)
            throws Exception {
        reporter.await();
        Map<TopicPartition, OffsetAndMetadata> vouched = task.call(own -> own.preCommit(given));
        return vouched == null ? Map.of() : vouched;
    }

    private void close(List<TopicPartition> partitions) throws Exception {
        List<TopicPartition> closed = List.copyOf(partitions);
        try {
            task.run(own -> own.close(partitions));
        } finally {
            consumer.lose(closed);
        }
    }
}
