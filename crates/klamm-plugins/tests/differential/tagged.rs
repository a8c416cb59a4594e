//! Schemas, values and records as JSON that loses nothing. `Tagged.java` in the test kit reads and writes the same.
//!
//! Data is `[schema, value]`. A scalar is `"tag:text"`, with floats and bytes in hexadecimal. Java has one class for
//! dates, times and timestamps, so all three are an `instant`. A struct names its schema only if the one declared
//! for it has another name, version or fields.

use std::fmt::Write;

use klamm_api::{Data, Kind, Record, Schema, Value};
use serde_json::{Value as Json, json};

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        write!(text, "{byte:02x}").unwrap();
        text
    })
}

pub fn record(record: &Record) -> Json {
    let headers = record.headers().iter();
    let headers = headers.map(|(name, own)| pair(name.as_str(), data(own)));
    object([
        ("topic", (**record.topic()).into()),
        ("partition", record.partition().into()),
        ("timestamp", record.timestamp().into()),
        ("offset", record.offset().into()),
        ("key", data(record.key())),
        ("value", data(record.value())),
        ("headers", headers.collect()),
    ])
}

pub fn data(data: &Data) -> Json {
    let own = data.schema();
    pair(own.map(schema), value(own, data.value()))
}

/// Puts the entries of every map in one order, since Java keeps none.
pub fn sort_maps(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(sort_maps),
        Json::Object(members) => {
            members.values_mut().for_each(sort_maps);
            if let Some(Json::Array(entries)) = members.get_mut("map") {
                entries.sort_by_cached_key(|entry| entry[0].to_string());
            }
        }
        _ => {}
    }
}

/// Unlike `json!`, moves its members.
pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
    members.into_iter().collect()
}

fn pair(first: impl Into<Json>, second: impl Into<Json>) -> Json {
    Json::Array(vec![first.into(), second.into()])
}

fn schema(own: &Schema) -> Json {
    let parameters = || own.parameters().map(|(name, text)| pair(name, text));
    let fields = || {
        let all = own.fields().iter();
        all.map(|field| pair(field.name().as_str(), schema(field.schema())))
    };
    let has_parameters = own.parameters().len() > 0;
    let members = [
        ("type", Some(own.kind().name().into())),
        ("optional", own.is_optional().then_some(true.into())),
        ("name", own.name().map(Json::from)),
        ("version", own.version().map(Json::from)),
        ("doc", own.doc().map(Json::from)),
        ("parameters", has_parameters.then(|| parameters().collect())),
        (
            "default",
            own.default_value().map(|it| value(Some(own), it)),
        ),
        ("keys", own.keys().map(schema)),
        ("items", own.items().map(schema)),
        (
            "fields",
            (own.kind() == Kind::Struct).then(|| fields().collect()),
        ),
    ];
    object(
        members
            .into_iter()
            .filter_map(|(name, it)| Some((name, it?))),
    )
}

fn value(declared: Option<&Schema>, own: &Value) -> Json {
    let (keys, items) = (
        declared.and_then(Schema::keys),
        declared.and_then(Schema::items),
    );
    let instant = |millis: i64| match declared.and_then(Schema::logical) {
        Some(logical) if own.logical() != Some(logical) => format!("{}:{millis}", own.type_name()),
        _ => format!("instant:{millis}"),
    };
    Json::String(match own {
        Value::Null => return Json::Null,
        Value::Boolean(flag) => return json!(flag),
        Value::Int8(number) => format!("int8:{number}"),
        Value::Int16(number) => format!("int16:{number}"),
        Value::Int32(number) => format!("int32:{number}"),
        Value::Int64(number) => format!("int64:{number}"),
        Value::Float32(number) if number.is_nan() => "float32:7fc00000".into(),
        Value::Float64(number) if number.is_nan() => "float64:7ff8000000000000".into(),
        Value::Float32(number) => format!("float32:{:x}", number.to_bits()),
        Value::Float64(number) => format!("float64:{:x}", number.to_bits()),
        Value::Text(text) => format!("string:{text}"),
        Value::Bytes(bytes) => format!("bytes:{}", hex(bytes)),
        Value::Decimal(it) => format!("decimal:{}:{}", hex(&it.to_be_bytes()), it.scale()),
        Value::Date(days) => instant(i64::from(*days) * 86_400_000),
        Value::Time(millis) => instant((*millis).into()),
        Value::Timestamp(millis) => instant(*millis),
        Value::Array(all) => {
            return object([("array", all.iter().map(|it| value(items, it)).collect())]);
        }
        Value::Map(map) => {
            let entry = |(key, item)| pair(value(keys, key), value(items, item));
            return object([("map", map.iter().map(entry).collect())]);
        }
        Value::Struct(fields) => {
            let values = fields
                .iter()
                .map(|(field, it)| value(Some(field.schema()), it));
            let mut json = object([("struct", values.collect())]);
            if !declared.is_some_and(|declared| describes(declared, fields.schema())) {
                json["schema"] = schema(fields.schema());
            }
            return json;
        }
        other => panic!("no tag for {other:?}"),
    })
}

fn describes(declared: &Schema, own: &Schema) -> bool {
    (
        declared.kind(),
        declared.name(),
        declared.version(),
        declared.fields(),
    ) == (own.kind(), own.name(), own.version(), own.fields())
}
