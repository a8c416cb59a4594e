package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.errors.IllegalWorkerStateException;

/**
 * A task's view of the consumer that the worker runs for it.
 *
 * <p>Some sinks, such as Iceberg's, take the consumer out of Connect's context by reflection. They get a proxy.
 */
final class SinkConsumer implements InvocationHandler {
    private final Peer peer;
    /** A copy, which holds a partition from before its {@code open} until after its {@code close}. */
    private final Set<TopicPartition> assignment = ConcurrentHashMap.newKeySet();

    SinkConsumer(Peer peer) {
        this.peer = peer;
    }

    void gain(Collection<TopicPartition> partitions) {
        assignment.addAll(partitions);
    }

    void lose(Collection<TopicPartition> partitions) {
        partitions.forEach(assignment::remove);
    }

    Set<TopicPartition> assignment() {
        return new HashSet<>(assignment);
    }

    void seek(TopicPartition partition, long offset) {
        check("rewind", List.of(partition));
        peer.tell("rewind", SinkWire.of(Map.of(partition, new OffsetAndMetadata(offset))));
    }

    void setPaused(List<TopicPartition> partitions, boolean paused) {
        String op = paused ? "pause" : "resume";
        check(op, partitions);
        peer.tell(op, SinkWire.of(partitions));
    }

    @SuppressWarnings("unchecked")
    Consumer<byte[], byte[]> proxy() {
        Class<?>[] types = {Consumer.class};
        return (Consumer<byte[], byte[]>) Proxy.newProxyInstance(Consumer.class.getClassLoader(), types, this);
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] args) {
        return switch (method.getName()) {
            case "assignment" -> assignment();
            case "groupMetadata" -> groupMetadata();
            case "committed" -> committed((Set<?>) args[0]);
            case "seek" -> {
                seek((TopicPartition) args[0], args[1] instanceof OffsetAndMetadata at ? at.offset() : (Long) args[1]);
                yield null;
            }
            case "equals" -> proxy == args[0];
            case "hashCode" -> System.identityHashCode(proxy);
            case "toString" -> "the consumer of a sink task";
            default -> throw new UnsupportedOperationException("Klamm does not offer Consumer." + method.getName()
                + " to a sink task, but only assignment, committed, groupMetadata and seek");
        };
    }

    /** Kafka 4 has no other way to make one than the deprecated constructor. */
    @SuppressWarnings("removal")
    private ConsumerGroupMetadata groupMetadata() {
        JsonNode seat = peer.ask("membership", Message.EMPTY).json();
        return new ConsumerGroupMetadata(seat.path("group").asText(), seat.path("generation").asInt(),
            seat.path("member").asText(), Optional.empty());
    }

    /** As with Kafka's consumer, a partition without an offset maps to null. */
    private Map<TopicPartition, OffsetAndMetadata> committed(Set<?> wanted) {
        List<TopicPartition> partitions = wanted.stream().map(TopicPartition.class::cast).toList();
        JsonNode stored = peer.ask("committed", SinkWire.of(partitions)).json();
        Map<TopicPartition, OffsetAndMetadata> offsets = SinkWire.offsets(stored);
        partitions.forEach(partition -> offsets.putIfAbsent(partition, null));
        return offsets;
    }

    private void check(String action, List<TopicPartition> partitions) {
        for (TopicPartition partition : partitions) {
            if (!assignment.contains(partition)) {
                throw new IllegalWorkerStateException(
                    "cannot " + action + " " + partition + ", which is not assigned to this task");
            }
        }
    }
}
