package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** A transform of a native connector. Its interface is generic in the kind of record, which is known only now. */
@SuppressWarnings({"rawtypes", "unchecked"})
final class TransformService implements Service {
    private final StageCalls<Transformation> calls;
    private final Configured<Transformation> transform;
    private final boolean isSink;

    TransformService(Plugins plugins, JsonNode args) throws Exception {
        isSink = args.path("isSink").asBoolean();
        transform = new Configured<>(Configured.create(Transformation.class, plugins, args), args,
                own -> own.configure(Configured.config(args)));
        calls = new StageCalls<>(transform, "TRANSFORMATION");
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        return calls.serve(request.bytes(), in -> {
            ConnectRecord<?> record = DataRecords.read(in, isSink);
            return (own, out) -> {
                ConnectRecord<?> result = own.apply(record);
                out.flag(result != null);
                if (result != null) {
                    DataRecords.write(result, out);
                }
            };
        });
    }

    @Override
    public void close() throws Exception {
        transform.close();
    }
}
