package dev.klamm.host;

import com.fasterxml.jackson.databind.JsonNode;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.storage.Converter;

/** The key or value converter of a native connector. */
final class ConverterService implements Service {
    private final StageCalls<Converter> calls;
    private final Configured<Converter> converter;

    ConverterService(Plugins plugins, JsonNode args) throws Exception {
        boolean isKey = args.path("isKey").asBoolean();
        converter = new Configured<>(Configured.create(Converter.class, plugins, args), args,
                own -> own.configure(Configured.config(args), isKey));
        calls = new StageCalls<>(converter, isKey ? "KEY_CONVERTER" : "VALUE_CONVERTER");
    }

    @Override
    public Message call(String op, Message request) throws Exception {
        return calls.serve(request.bytes(), in -> {
            String topic = in.text();
            Headers headers = new RecordHeaders();
            for (int left = in.count(); left > 0; left--) {
                headers.add(in.text(), in.bytes());
            }
            if (op.equals("serialize")) {
                SchemaAndValue data = in.data();
                return (own, out) -> {
                    out.bytes(own.fromConnectData(topic, headers, data.schema(), data.value()));
                    write(headers.toArray(), out);
                };
            }
            byte[] bytes = in.bytes();
            return (own, out) -> {
                SchemaAndValue data = own.toConnectData(topic, headers, bytes);
                out.data(data.schema(), data.value());
            };
        });
    }

    private static void write(Header[] headers, DataWriter out) {
        out.count(headers.length);
        for (Header header : headers) {
            out.text(header.key());
            out.bytes(header.value());
        }
    }

    @Override
    public void close() throws Exception {
        converter.close();
    }
}
