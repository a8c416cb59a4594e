import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Kafka's Java producer behind {@link Commands}. Bytes are "x" and hex digits; "-" is null. */
public final class Produce {
    private final KafkaProducer<byte[], byte[]> producer;
    private final List<Future<RecordMetadata>> unconfirmed = new ArrayList<>();

    private Produce(KafkaProducer<byte[], byte[]> producer) {
        this.producer = producer;
    }

    public static void main(String[] arguments) throws Exception {
        var commands = new Commands();
        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(Commands.settings(arguments), bytes, bytes)) {
            commands.serve(new Produce(producer)::run);
        }
    }

    private void run(String[] words) throws Exception {
        switch (words[0]) {
            case "send" -> unconfirmed.add(producer.send(record(words)));
            case "flush" -> flush();
            case "init" -> producer.initTransactions();
            case "begin" -> producer.beginTransaction();
            case "commit" -> producer.commitTransaction();
            case "abort" -> producer.abortTransaction();
            default -> throw new IllegalArgumentException(words[0]);
        }
    }

    private void flush() throws Exception {
        producer.flush();
        var sent = List.copyOf(unconfirmed);
        unconfirmed.clear();
        for (var outcome : sent) {
            outcome.get();
        }
    }

    /** Parses {@code send TOPIC PARTITION TIMESTAMP KEY VALUE [HEADER_NAME HEADER_VALUE]...}. */
    private static ProducerRecord<byte[], byte[]> record(String[] words) {
        var record = new ProducerRecord<>(
                words[1],
                Integer.valueOf(words[2]),
                words[3].equals("-") ? null : Long.valueOf(words[3]),
                bytes(words[4]),
                bytes(words[5]));
        for (int i = 6; i < words.length; i += 2) {
            var name = new String(bytes(words[i]), StandardCharsets.UTF_8);
            record.headers().add(name, bytes(words[i + 1]));
        }
        return record;
    }

    private static byte[] bytes(String word) {
        return word.equals("-") ? null : HexFormat.of().parseHex(word, 1, word.length());
    }
}
