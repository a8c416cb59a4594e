//! Schemaless data, which Confluent's converter wraps in records with one optional field for each type.

use std::sync::LazyLock;

use klamm_api::{Error, Map, Result, Value};

use super::deeper;
use super::input::Input;
use super::output::Output;
use crate::schema::Avro;

pub const SCHEMA: &str = concat!(
    r#"{"type":"record","name":"Anything","namespace":"io.confluent.connect.avro","fields":["#,
    r#"{"name":"boolean","type":["null","boolean"],"default":null},"#,
    r#"{"name":"bytes","type":["null","bytes"],"default":null},"#,
    r#"{"name":"double","type":["null","double"],"default":null},"#,
    r#"{"name":"float","type":["null","float"],"default":null},"#,
    r#"{"name":"int","type":["null","int"],"default":null},"#,
    r#"{"name":"long","type":["null","long"],"default":null},"#,
    r#"{"name":"string","type":["null","string"],"default":null},"#,
    r#"{"name":"array","type":["null",{"type":"array","items":"Anything"}],"default":null},"#,
    r#"{"name":"map","type":["null",{"type":"array","items":{"type":"record","name":"MapEntry","#,
    r#""fields":[{"name":"key","type":"Anything"},{"name":"value","type":"Anything"}]}}],"#,
    r#""default":null}]}"#,
);

const BOOLEAN: usize = 0;
const BYTES: usize = 1;
const DOUBLE: usize = 2;
const FLOAT: usize = 3;
const INT: usize = 4;
const LONG: usize = 5;
const STRING: usize = 6;
const ARRAY: usize = 7;
const MAP: usize = 8;
const FIELDS: usize = 9;

/// Whether `avro` is [`SCHEMA`], however a registry has spelled it.
pub fn describes(avro: &Avro) -> bool {
    static OWN: LazyLock<Result<Avro>> = LazyLock::new(|| Avro::parse(SCHEMA, &[]));
    OWN.as_ref().is_ok_and(|own| own == avro)
}

pub fn write(out: &mut Vec<u8>, value: &Value, depth: usize) -> Result<()> {
    let field = field_for(value)?;
    out.resize(out.len() + field, 0);
    if field < FIELDS {
        out.count(1);
    }
    match value {
        Value::Array(items) => {
            let depth = deeper(depth)?;
            out.items(items.iter(), |out, item| write(out, item, depth))?;
        }
        Value::Map(map) => {
            let depth = deeper(depth)?;
            out.items(map.iter(), |out, (key, item)| {
                write(out, key, depth)?;
                write(out, item, depth)
            })?;
        }
        _ => write_scalar(out, value),
    }
    out.resize(out.len() + FIELDS.saturating_sub(field + 1), 0);
    Ok(())
}

/// A null has none of the fields, and so comes after them all.
fn field_for(value: &Value) -> Result<usize> {
    Ok(match value {
        Value::Boolean(_) => BOOLEAN,
        Value::Bytes(_) => BYTES,
        Value::Float64(_) => DOUBLE,
        Value::Float32(_) => FLOAT,
        Value::Int8(_) | Value::Int16(_) | Value::Int32(_) => INT,
        Value::Int64(_) => LONG,
        Value::Text(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Map(_) => MAP,
        Value::Null => FIELDS,
        _ => {
            let name = value.type_name();
            return Err(Error::new(format!("a value of type {name} needs a schema")));
        }
    })
}

fn write_scalar(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Boolean(flag) => out.push((*flag).into()),
        Value::Bytes(bytes) => out.sized(bytes),
        Value::Float64(number) => out.extend(number.to_le_bytes()),
        Value::Float32(number) => out.extend(number.to_le_bytes()),
        Value::Text(text) => out.sized(text.as_bytes()),
        _ => value.as_i64().into_iter().for_each(|own| out.long(own)),
    }
}

pub fn read(input: &mut Input<'_>, depth: usize) -> Result<Value> {
    let mut first = Value::Null;
    for field in 0..FIELDS {
        if *input.choice(&[false, true])?.1 {
            let value = match field {
                ARRAY => read_array(input, depth),
                MAP => read_map(input, depth),
                _ => read_scalar(input, field),
            }?;
            if first.is_null() {
                first = value;
            }
        }
    }
    Ok(first)
}

fn read_array(input: &mut Input<'_>, depth: usize) -> Result<Value> {
    let (depth, mut all) = (deeper(depth)?, Vec::new());
    while let count @ 1.. = input.block()? {
        for _ in 0..count {
            all.push(read(input, depth)?);
        }
    }
    Ok(Value::Array(all))
}

fn read_map(input: &mut Input<'_>, depth: usize) -> Result<Value> {
    let (depth, mut all) = (deeper(depth)?, Vec::new());
    while let count @ 1.. = input.block()? {
        for _ in 0..count {
            all.push((input.key(|input| read(input, depth))?, read(input, depth)?));
        }
    }
    Ok(Map::from(all).into())
}

fn read_scalar(input: &mut Input<'_>, field: usize) -> Result<Value> {
    Ok(match field {
        BOOLEAN => input.boolean()?.into(),
        BYTES => input.sized().map(|bytes| input.share(bytes))?.into(),
        DOUBLE => input.double()?.into(),
        FLOAT => input.float()?.into(),
        INT => Value::Int32(input.integer()?),
        LONG => input.long()?.into(),
        _ => input.text()?.into(),
    })
}
