package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Map;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.storage.HeaderConverter;

/** The header converter of a native connector. */
final class HeaderConverterService implements Service {
    private final StageCalls<HeaderConverter> calls;
    private final Configured<HeaderConverter> converter;

    HeaderConverterService(Plugins plugins, JsonNode args) throws Exception {
        Map<String, String> config = Configured.config(args);
        config.put("converter.type", "header");
        converter = new Configured<>(Configured.create(HeaderConverter.class, plugins, args), args,
                own -> own.configure(config));
        calls = new StageCalls<>(converter, "HEADER_CONVERTER");
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        return calls.serve(request.bytes(), in -> {
            String topic = in.text();
            String name = in.text();
            if (op.equals("serialize")) {
                SchemaAndValue data = in.data();
                return (own, out) -> out.bytes(own.fromConnectHeader(topic, name, data.schema(), data.value()));
            }
            byte[] bytes = in.bytes();
            return (own, out) -> {
                SchemaAndValue data = own.toConnectHeader(topic, name, bytes);
                data = data == null ? SchemaAndValue.NULL : data;
                out.data(data.schema(), data.value());
            };
        });
    }

    @Override
    public void close() throws Exception {
        converter.close();
    }
}
