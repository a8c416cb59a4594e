//! Schemas and values on their way to a Java stage, and back.
//!
//! A schema crosses once, in either direction, and is a number from then on. Both sides count the definitions as they
//! end, so their tables stay equal for as long as each message is read whole.

mod decoder;
mod encoder;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use klamm_api::{Error, Kind, MAX_DEPTH, Result, Schema};

pub(crate) use self::decoder::Decoder;
pub(crate) use self::encoder::Encoder;

/// In place of a schema's number.
const NONE: i32 = -1;
const NEW: i32 = -2;

/// A plugin may build a schema for each record. So the tables are cleared once they have passed either bound.
const MOST_SCHEMAS: usize = 4096;
const MOST_BYTES: usize = 8 << 20;

/// By their numbers on the wire.
const KINDS: [Kind; 12] = [
    Kind::Boolean,
    Kind::Int8,
    Kind::Int16,
    Kind::Int32,
    Kind::Int64,
    Kind::Float32,
    Kind::Float64,
    Kind::Text,
    Kind::Bytes,
    Kind::Array,
    Kind::Map,
    Kind::Struct,
];

/// The byte before each value. `DataTag.java` has the same list.
mod tag {
    pub const NULL: i8 = 0;
    pub const FALSE: i8 = 1;
    pub const TRUE: i8 = 2;
    pub const INT8: i8 = 3;
    pub const INT16: i8 = 4;
    pub const INT32: i8 = 5;
    pub const INT64: i8 = 6;
    pub const FLOAT32: i8 = 7;
    pub const FLOAT64: i8 = 8;
    pub const TEXT: i8 = 9;
    pub const BYTES: i8 = 10;
    pub const DECIMAL: i8 = 11;
    pub const DATE: i8 = 12;
    pub const TIME: i8 = 13;
    pub const TIMESTAMP: i8 = 14;
    pub const ARRAY: i8 = 15;
    pub const MAP: i8 = 16;
    pub const STRUCT: i8 = 17;
}

/// The schemas that have crossed.
#[derive(Default)]
pub(crate) struct Schemas {
    /// Each with the number of levels that it has.
    by_number: Vec<(Schema, usize)>,
    numbers: HashMap<Schema, usize>,
    /// About what their texts take.
    bytes: usize,
}

impl Schemas {
    pub fn is_full(&self) -> bool {
        self.by_number.len() > MOST_SCHEMAS || self.bytes > MOST_BYTES
    }

    /// `below` is the number of levels in its deepest part, which may have come by number. Returns its own.
    fn add(&mut self, schema: &Schema, below: usize) -> Result<usize> {
        let levels = deeper(below)?;
        let parameters = schema.parameters().flat_map(|(name, value)| [name, value]);
        let fields = schema.fields().iter().map(|field| field.name().as_str());
        let texts = parameters.chain(fields).chain(schema.doc());
        self.bytes += texts.map(|text| text.len() + 64).sum::<usize>();
        self.numbers.insert(schema.clone(), self.by_number.len());
        self.by_number.push((schema.clone(), levels));
        Ok(levels)
    }
}

fn deeper(depth: usize) -> Result<usize> {
    match depth < MAX_DEPTH {
        true => Ok(depth + 1),
        false => Err(Error::new(format!(
            "the data is nested more than {MAX_DEPTH} levels deep"
        ))),
    }
}
