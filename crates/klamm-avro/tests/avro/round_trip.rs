//! Seeded data comes back as it went in, and `apache-avro` agrees on its schemas and bytes.

use apache_avro::reader::datum::GenericDatumReader;
use klamm_api::{Converter, Data, Map, Value};
use serde_json::Value as Json;

use crate::generator::Generator;
use crate::support::{Convert, Mock, assert_same};
use crate::tagged;

/// The generator's names are odd on purpose.
const KEYS: [(&str, &str); 2] = [
    ("scrub.invalid.names", "true"),
    ("ignore.default.for.nullables", "true"),
];

/// Tagged data, which can be compared despite NaN, with scrubbed field names and without what Avro cannot keep.
fn comparable(data: &Data) -> Json {
    fn scrub(json: &mut Json) {
        if let Some(Json::Array(fields)) = json.get_mut("fields") {
            for name in fields.iter_mut().map(|field| &mut field[0]) {
                let text = name.as_str().unwrap().replace("a.b", "a_b");
                *name = text.replace("é `x`", "_C3_A9__60x_60").into();
            }
        }
        // A null in a struct that is a default becomes its field's default.
        if let Some(default) = json.get_mut("default")
            && default.to_string().contains("struct")
        {
            *default = "a struct".into();
        }
        // An Avro map has no place for what a schema says about its keys.
        if let Some(Json::Object(keys)) = json.get_mut("keys")
            && keys["type"] == "string"
            && !keys.contains_key("optional")
        {
            keys.clear();
        }
        match json {
            Json::Array(items) => items.iter_mut().for_each(scrub),
            Json::Object(members) => members.values_mut().for_each(scrub),
            _ => {}
        }
    }
    let mut json = tagged::data(data);
    scrub(&mut json);
    json
}

#[test]
fn data_with_a_schema_comes_back() {
    let mock = Mock::new();
    let (mut writer, mut reader) = (mock.converter(&KEYS), mock.converter(&KEYS));
    let mut compared = 0;
    for seed in 0..600 {
        let mut generator = Generator::new(seed);
        let schema = match seed % 2 {
            0 => generator.struct_schema(3),
            _ => generator.schema(3),
        };
        let data = Data::new(schema.clone(), generator.value(&schema));
        // A NaN within a default makes its schema unequal to itself, or is the key of a map.
        if format!("{schema:?}").contains("NaN") {
            continue;
        }
        let Some(bytes) = writer.serialize("t", &data).unwrap() else {
            assert!(data.value().is_null());
            continue;
        };
        let back = reader.deserialize("t", Some(&bytes));
        let text = mock.schema_of(&bytes);
        let back = back.unwrap_or_else(|error| panic!("seed {seed}: {error}: {text}"));
        let case = format!("seed {seed}");
        assert_same(&comparable(&back), &comparable(&data), &case);
        compared += 1;
    }
    assert!(compared > 450, "{compared}");
}

/// `apache-avro` refuses some defaults that the specification allows, such as a decimal's.
fn without_defaults(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(without_defaults),
        Json::Object(members) => {
            members.remove("default");
            members.values_mut().for_each(without_defaults);
        }
        _ => {}
    }
}

#[test]
fn apache_avro_reads_every_byte() {
    let mock = Mock::new();
    let mut writer = mock.converter(&KEYS);
    for seed in 0..300 {
        let mut generator = Generator::new(seed);
        let schema = generator.struct_schema(3).with_optional(false);
        let data = Data::new(schema.clone(), generator.value(&schema));
        if format!("{schema:?}").contains("NaN") {
            continue;
        }
        let bytes = writer.write("t", &data);
        let mut json: Json = serde_json::from_str(&mock.schema_of(&bytes)).unwrap();
        without_defaults(&mut json);
        let theirs = apache_avro::Schema::parse_str(&json.to_string());
        let theirs = theirs.unwrap_or_else(|error| panic!("seed {seed}: {error}: {json}"));
        let mut datum = &bytes[5..];
        let reader = GenericDatumReader::builder(&theirs).build().unwrap();
        let read = reader.read_value(&mut datum);
        assert!(read.is_ok() && datum.is_empty(), "seed {seed}: {read:?}");
    }
}

/// What schemaless data comes back as, or `None` if it needs a schema.
fn widened(value: &Value) -> Option<Value> {
    Some(match value {
        Value::Int8(_) | Value::Int16(_) => Value::Int32(value.as_i64()? as i32),
        Value::Array(items) => Value::Array(items.iter().map(widened).collect::<Option<_>>()?),
        Value::Map(map) => {
            let entry = |(key, item)| widened(key).zip(widened(item));
            map.iter().map(entry).collect::<Option<Map>>()?.into()
        }
        _ if value.logical().is_some() => return None,
        _ => value.clone(),
    })
}

#[test]
fn schemaless_data_comes_back() {
    let mock = Mock::new();
    let mut converter = mock.converter(&[]);
    for seed in 0..1000 {
        let data = Data::schemaless(Generator::new(seed).schemaless(3));
        let back = converter.serialize("t", &data);
        let back = back.map(|bytes| converter.deserialize("t", bytes.as_ref()).unwrap());
        let expected = widened(data.value()).map(Data::schemaless);
        let tag = |data: Option<Data>| data.as_ref().map(tagged::data);
        assert_eq!(tag(back.ok()), tag(expected), "seed {seed}");
    }
    assert_eq!(mock.gate.visits().len(), 2);
}
