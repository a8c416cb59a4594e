//! The cases of converters.

use klamm_api::{Data, Map, Part, Schema, Value, conformance};
use klamm_avro::AvroConverter;
use klamm_plugins::{CONVERTERS, HEADER_CONVERTERS};
use klamm_testkit::schema_registry;

use super::records::order;
use super::{Keys, builder, settings, short, uncovered};

pub fn for_keys_and_values(class: &str) {
    check(class, Part::Key);
    check(class, Part::Value);
}

pub fn for_headers(class: &str) {
    check(class, Part::Header);
}

fn check(class: &str, part: Part) {
    let build = match class {
        AvroConverter::CLASS => || Box::<AvroConverter>::default() as _,
        _ => builder(&[CONVERTERS, HEADER_CONVERTERS].concat(), class),
    };
    let keeps = |keys: Keys<'_>, example: Data| {
        let examples = [example];
        let read = conformance::converter(build, part, &settings(keys), &examples);
        match (read[0].value(), examples[0].value()) {
            // A format may give the schema a name.
            (Value::Struct(read), Value::Struct(given)) => {
                assert_eq!(read.values(), given.values())
            }
            (read, given) => assert_eq!(read, given),
        }
    };
    let scalar = |value: Value| {
        keeps(
            &[],
            Data::new(value.kind().and_then(Schema::primitive), value),
        )
    };
    match short(class) {
        "BooleanConverter" => scalar(true.into()),
        "ShortConverter" => scalar(7_i16.into()),
        "IntegerConverter" => scalar(7_i32.into()),
        "LongConverter" => scalar(7_i64.into()),
        "FloatConverter" => scalar(1.5_f32.into()),
        "DoubleConverter" => scalar(1.5_f64.into()),
        "ByteArrayConverter" => scalar(Value::Bytes("bytes".into())),
        "SimpleHeaderConverter" => keeps(
            &[],
            Data::new(Schema::array(Schema::INT8), vec![Value::Int8(7)]),
        ),
        "StringConverter" => {
            for encoding in ["UTF-8", "UTF-16", "ISO-8859-1"] {
                keeps(&[("converter.encoding", encoding)], Data::text("é"));
            }
        }
        "JsonConverter" => {
            keeps(&[], order());
            keeps(
                &[
                    ("decimal.format", "NUMERIC"),
                    ("replace.null.with.default", "false"),
                ],
                order(),
            );
            keeps(
                &[("schemas.enable", "false")],
                Data::schemaless(Map::from_iter([("id", 7_i64)])),
            );
        }
        "AvroConverter" => keeps(
            &[("schema.registry.url", &schema_registry().url())],
            order(),
        ),
        _ => uncovered(class),
    }
}
