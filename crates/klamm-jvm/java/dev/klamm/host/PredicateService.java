package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** A predicate of a native connector. Its interface is generic in the kind of record, which is known only now. */
@SuppressWarnings({"rawtypes", "unchecked"})
final class PredicateService implements Service {
    private final StageCalls<Predicate> calls;
    private final Configured<Predicate> predicate;
    private final boolean isSink;

    PredicateService(Plugins plugins, JsonNode args) throws Exception {
        isSink = args.path("isSink").asBoolean();
        predicate = new Configured<>(Configured.create(Predicate.class, plugins, args), args,
                own -> own.configure(Configured.config(args)));
        calls = new StageCalls<>(predicate, "TRANSFORMATION");
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        return calls.serve(request.bytes(), in -> {
            var record = DataRecords.read(in, isSink);
            return (own, out) -> out.flag(own.test(record));
        });
    }

    @Override
    public void close() throws Exception {
        predicate.close();
    }
}
