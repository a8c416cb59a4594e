package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** A transform of a native connector. Its interface is generic in the kind of record, which is known only now. */
@SuppressWarnings({"rawtypes", "unchecked"})
final class TransformService implements Service {
    private final SchemaTable schemas = new SchemaTable();
    private final Configured<Transformation> transform;
    private final boolean isSink;

    TransformService(Plugins plugins, JsonNode args) throws Exception {
        isSink = args.path("isSink").asBoolean();
        transform = new Configured<>(Configured.create(Transformation.class, plugins, args), args,
                own -> own.configure(Configured.config(args)));
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        return transform.step("TRANSFORMATION", own -> {
            ConnectRecord<?> result = own.apply(DataRecords.read(new DataReader(schemas, request.bytes()), isSink));
            DataWriter out = new DataWriter(schemas);
            out.flag(result != null);
            if (result != null) {
                DataRecords.write(result, out);
            }
            return out.finish();
        });
    }

    @Override
    public void close() throws Exception {
        transform.close();
    }
}
