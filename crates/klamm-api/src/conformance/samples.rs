//! The values, records and bytes that plugins are tried with.

use crate::{Bytes, Data, Decimal, MAX_DEPTH, Map, Record, Result, Schema, Struct, Value};

/// Whether a plugin that takes this must give a result that [`fits`].
pub(super) fn is_sound(data: &Data) -> bool {
    data.schema()
        .is_none_or(|schema| schema.check(data.value()).is_ok())
}

/// In a result, a null also fits a schema that has a default, as it does within a struct.
pub(super) fn fits(data: &Data) -> Result<()> {
    match data.schema() {
        Some(schema) if !data.value().is_null() || schema.default_value().is_none() => {
            schema.check(data.value())
        }
        _ => Ok(()),
    }
}

/// Values of every type at their limits: bare, without a schema, under a wrong one, and nested.
pub(super) fn values() -> Vec<Data> {
    let scalars = scalars();
    let mut all = vec![Data::default()];
    let others = scalars.iter().cycle().skip(7);
    for (place, ((schema, value), (other, _))) in scalars.iter().zip(others).enumerate() {
        let variants = [
            Data::new(schema.clone(), value.clone()),
            Data::schemaless(value.clone()),
            Data::new(other.clone(), value.clone()),
            Data::new(schema.clone(), Value::Null),
            Data::new(schema.clone().optional(), Value::Null),
            Data::new(
                schema.clone().optional().with_default(value.clone()),
                Value::Null,
            ),
            Data::new(schema.clone().with_default(value.clone()), Value::Null),
        ];
        for (variant, data) in variants.into_iter().enumerate() {
            let nested = nest(place + variant, data.clone());
            if variant < 3 {
                all.push(nest(place / 2, nested.clone()));
            }
            all.extend([data, nested]);
        }
    }
    let nothing = structure(Vec::new());
    let collections = [
        nothing,
        Data::new(Schema::array(Schema::TEXT), Vec::<Value>::new()),
        Data::new(Schema::map(Schema::INT8, Schema::TEXT), Map::new()),
        structure(vec![("a", Data::text("x"))]),
        structure(vec![("b", Data::text("x")), ("é .", Data::text("y"))]),
    ];
    for one in &collections {
        let under = |other: &Data| Data::new(other.schema().cloned(), one.value().clone());
        all.extend(collections.iter().map(under));
        all.push(Data::new(one.schema().cloned(), 1_i8));
        all.push(Data::new(Schema::INT8, one.value().clone()));
    }
    all
}

/// Values that nest one level more than the built-in plugins allow.
pub(super) fn deep_values() -> Vec<Data> {
    let deep = |shape, leaf| (0..=MAX_DEPTH).fold(leaf, |inner, _| nest(shape, inner));
    let leaves = [Data::text("x"), Data::schemaless("x")];
    Vec::from_iter(
        leaves
            .iter()
            .flat_map(|leaf| [0, 1].map(|shape| deep(shape, leaf.clone()))),
    )
}

fn scalars() -> Vec<(Schema, Value)> {
    let mut all = Vec::new();
    let mut add = |schema: Schema, values: &[Value]| {
        all.extend(values.iter().map(|value| (schema.clone(), value.clone())));
    };
    let texts = ["", "7", " é😀\0\"\\\n", "[{\"a\":", "2024-02-29"];
    add(Schema::BOOLEAN, &[true.into()]);
    add(Schema::INT8, &[i8::MIN.into()]);
    add(Schema::INT16, &[i16::MAX.into()]);
    add(Schema::INT32, &[0, i32::MIN].map(Value::Int32));
    add(Schema::INT64, &[i64::MIN, i64::MAX].map(Value::Int64));
    add(Schema::FLOAT32, &[-0.0, f32::NAN].map(Value::Float32));
    add(
        Schema::FLOAT64,
        &[f64::MAX, f64::NEG_INFINITY].map(Value::Float64),
    );
    add(Schema::TEXT, &texts.map(Value::from));
    add(
        Schema::BYTES,
        &[&b""[..], b"\xff\0"].map(|own| Bytes::from(own).into()),
    );
    add(Schema::decimal(2), &[Decimal::new(i128::MIN, 2).into()]);
    add(Schema::decimal(-3), &[Decimal::new(0, -3).into()]);
    add(
        Schema::date(),
        &[i32::MIN, 19_782, i32::MAX].map(Value::Date),
    );
    add(Schema::time(), &[-1, 1, i32::MAX].map(Value::Time));
    add(
        Schema::timestamp(),
        &[i64::MIN, 0, i64::MAX].map(Value::Timestamp),
    );
    all
}

/// Puts `inner` in a struct, in an array, or in a map as its value or its key.
fn nest(shape: usize, inner: Data) -> Data {
    let (schema, value) = inner.into_parts();
    let entry = |key: Value, value: Value| Map::from(vec![(key, value)]);
    match shape % 4 {
        0 => structure(vec![("a", Data::new(schema, value))]),
        1 => Data::new(schema.map(Schema::array), vec![value]),
        2 => Data::new(
            schema.map(|own| Schema::map(Schema::TEXT, own)),
            entry("a".into(), value),
        ),
        _ => Data::new(
            schema.map(|own| Schema::map(own, Schema::TEXT)),
            entry(value, "a".into()),
        ),
    }
}

/// A struct, or if a field has no schema a map without one.
fn structure(fields: Vec<(&str, Data)>) -> Data {
    let schemas = fields
        .iter()
        .map(|(name, data)| Some((*name, data.schema()?.clone())));
    let schemas: Option<Vec<_>> = schemas.collect();
    let values = fields
        .into_iter()
        .map(|(name, data)| (name, data.into_value()));
    let Some(schemas) = schemas else {
        return Data::schemaless(Map::from_iter(values));
    };
    let values = values.map(|(_, value)| value).collect();
    let built = Schema::structure(schemas).and_then(|schema| Struct::from_values(schema, values));
    built.expect("the names are distinct").into()
}

/// The fields of a struct, or the entries of a map that have names.
fn fields(data: &Data) -> Vec<(&str, Data)> {
    match data.value() {
        Value::Struct(own) => Vec::from_iter(own.iter().map(|(field, value)| {
            (
                field.name().as_str(),
                Data::new(field.schema().clone(), value.clone()),
            )
        })),
        Value::Map(own) => Vec::from_iter(
            own.iter()
                .filter_map(|(key, value)| Some((key.as_str()?, Data::schemaless(value.clone())))),
        ),
        _ => Vec::new(),
    }
}

/// Records with odd values, and the examples with one part or one field replaced or missing.
pub(super) fn records(examples: &[Record]) -> Vec<Record> {
    let values = values();
    let stamps = [None, Some(0), Some(-1), Some(i64::MIN), Some(i64::MAX)];
    let filled = |(data, stamp): (Data, Option<i64>)| {
        let record = Record::new("topic", data.clone(), data.clone()).with_header("a", data);
        record.with_timestamp(stamp)
    };
    let every = values.iter().cloned().chain(deep_values());
    let mut all = Vec::from_iter(every.zip(stamps.into_iter().cycle()).map(filled));
    for example in examples {
        all.extend(stamps.map(|stamp| example.clone().with_timestamp(stamp).with_partition(None)));
        for part in [Record::key_mut, Record::value_mut] {
            let whole = part(&mut example.clone()).clone();
            let mut add = |data| {
                let mut record = example.clone();
                *part(&mut record) = data;
                all.push(record);
            };
            add(Data::default());
            add(Data::new(
                whole.schema().cloned().map(Schema::optional),
                Value::Null,
            ));
            let own = fields(&whole);
            for place in 0..own.len() {
                for value in &values {
                    let mut changed = own.clone();
                    changed[place].1 = value.clone();
                    add(structure(changed));
                }
                add(structure([&own[..place], &own[place + 1..]].concat()));
            }
        }
    }
    all
}

/// Noise, and text that is awkward for a parser.
pub(super) fn bytes() -> Vec<Bytes> {
    let texts = [
        "",
        "null",
        "007",
        "-",
        "1e999999999",
        "\"\\ud800",
        "{\"a\":",
        "\u{feff}{}",
    ];
    let mut all = Vec::from(texts.map(Bytes::from));
    all.extend(["[", "{\"a\":", "9"].map(|part| Bytes::from(part.repeat(100_000))));
    let mut state = 0x9e37_79b9_u32;
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state.to_be_bytes()[0]
    };
    for length in 1..=32 {
        all.extend([0, 0xff].map(|byte| Bytes::from(vec![byte; length])));
        all.push((0..length).map(|_| next()).collect());
    }
    all
}

/// `sound` cut short, and with one byte changed, in up to `places` places.
pub(super) fn damaged(sound: &Bytes, places: usize) -> impl Iterator<Item = Bytes> {
    let step = sound.len().div_ceil(places).max(1);
    (0..sound.len()).rev().step_by(step).flat_map(|place| {
        let flipped = |bits: u8| {
            let mut copy = sound.to_vec();
            copy[place] ^= bits;
            Bytes::from(copy)
        };
        [sound.slice(..place), flipped(1), flipped(0xff)]
    })
}
