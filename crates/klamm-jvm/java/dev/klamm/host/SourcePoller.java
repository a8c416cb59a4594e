package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.source.SourceRecord;

/** Takes the records of a poll through the chain and to the worker, which decides what a failure means. */
final class SourcePoller {
    private final Peer peer;
    private final Chain chain;
    private final SourceTransactions transactions;
    private final SourceLedger ledger;
    private final SourceDelivery delivery;
    private final SourcePositions positions = new SourcePositions();
    private final boolean tolerates;
    private final boolean logsContents;
    private int lastBytes;

    /** {@code ledger} is null if the records need not be kept. */
    SourcePoller(
            Peer peer,
            Chain chain,
            SourceTransactions transactions,
            SourceLedger ledger,
            SourceDelivery delivery,
            JsonNode settings) {
        this.peer = peer;
        this.chain = chain;
        this.transactions = transactions;
        this.ledger = ledger;
        this.delivery = delivery;
        tolerates = settings.path("errors.tolerance").asText().trim().equalsIgnoreCase("all");
        logsContents = settings.path("errors.log.include.messages").asText().trim().equalsIgnoreCase("true");
    }

    /** Returns false if the task must not be polled again, since a record is missing from what was sent. */
    boolean send(List<SourceRecord> records) {
        SourcePollWriter out = new SourcePollWriter(peer, positions, records.isEmpty() ? 0 : lastBytes);
        List<SourceLedger.Entry> entries = new ArrayList<>();
        long now = System.currentTimeMillis();
        int count = 0;
        int ended = -1;
        boolean isWhole = true;
        for (SourceRecord record : records) {
            int ending = transactions.takeFor(record);
            SourceLedger.Entry entry = new SourceLedger.Entry(record);
            try {
                pass(entry, ending, now, out);
            } catch (CancellationException stopped) {
                if (!delivery.isWindingDown()) {
                    throw stopped;
                }
                // The stop has cut the retries short, so the next start must read the record again.
                peer.tell("ended", Message.EMPTY);
                return false;
            } catch (Chain.Failure failure) {
                out.failed(record, ending, failure, logsContents);
                isWhole = tolerates;
            }
            if (ledger != null) {
                entries.add(entry);
            }
            count++;
            ended = ending == SourceTransactions.OPEN ? ended : count;
            if (!isWhole) {
                break;
            }
        }
        int ending = isWhole ? transactions.takeForPoll() : SourceTransactions.OPEN;
        if (ledger != null) {
            ledger.add(entries);
        }
        delivery.polled(count, ending == SourceTransactions.OPEN ? ended : count, SourceLedger.weight(entries));
        int bytes = out.finish(ending);
        lastBytes = count == 0 ? lastBytes : bytes;
        return isWhole;
    }

    private void pass(SourceLedger.Entry entry, int ending, long now, SourcePollWriter out) throws Chain.Failure {
        SourceRecord transformed = chain.transform(entry.record);
        if (transformed == null) {
            out.filtered(entry.record, ending);
            return;
        }
        ProducerRecord<byte[], byte[]> sent = chain.serialize(transformed);
        entry.timestamp = sent.timestamp() == null ? now : sent.timestamp();
        entry.keyBytes = sent.key() == null ? -1 : sent.key().length;
        entry.valueBytes = sent.value() == null ? -1 : sent.value().length;
        out.passed(entry.record, ending, sent, entry.timestamp);
    }
}
