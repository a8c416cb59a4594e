//! Confluent's mapping between Connect's schemas and Avro's.

mod default;
mod properties;
mod to_avro;
mod to_connect;

use klamm_api::{Error, Kind, Result, Schema};

pub use self::to_avro::to_avro;
pub use self::to_connect::to_connect;

// Names of types.
const UNNAMED: &str = "io.confluent.connect.avro.ConnectDefault";
const MAP_ENTRY: &str = "io.confluent.connect.avro.MapEntry";
const UNION: &str = "io.confluent.connect.avro.Union";

// Parameters of a Connect schema, which hold what only Avro knows.
const ENUM: &str = "io.confluent.connect.avro.Enum";
const ENUM_DOC: &str = "io.confluent.connect.avro.enum.doc.";
const ENUM_DEFAULT: &str = "io.confluent.connect.avro.enum.default.";
const RECORD_DOC: &str = "io.confluent.connect.avro.record.doc";
const FIELD_DOC: &str = "io.confluent.connect.avro.field.doc.";
/// Says that the default belongs to the field, not to its type.
const FIELD_DEFAULT: &str = "io.confluent.connect.avro.field.default";
const FIXED_SIZE: &str = "connect.fixed.size";
const PRECISION: &str = "connect.decimal.precision";
/// A logical type that Connect lacks.
const OTHER_LOGICAL: &str = "klamm.avro.logicalType";

// Properties of an Avro type, which hold what only Connect knows.
const CONNECT_NAME: &str = "connect.name";
const CONNECT_DOC: &str = "connect.doc";
const CONNECT_VERSION: &str = "connect.version";
const CONNECT_DEFAULT: &str = "connect.default";
const CONNECT_PARAMETERS: &str = "connect.parameters";
const CONNECT_TYPE: &str = "connect.type";
const INTERNAL_TYPE: &str = "connect.internal.type";

/// Parameters and properties that start so are both.
const SHARED_PREFIX: &str = "avro";

const USUAL_PRECISION: i64 = 64;

/// Decimals are padded to their size, so that a schema alone could claim much memory.
const MAX_FIXED_DECIMAL: usize = 4096;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// `connect.meta.data`
    pub metadata: bool,
    /// `enhanced.avro.schema.support`
    pub enhanced: bool,
    /// `scrub.invalid.names`
    pub scrub: bool,
}

/// Whether the schema is a struct that stands for a union, with one field for each branch.
pub fn is_union(schema: &Schema) -> bool {
    schema.kind() == Kind::Struct && schema.name() == Some(UNION)
}

/// Whether the schema is a map that Avro has too. Others become arrays of entries.
fn has_text_keys(schema: &Schema) -> bool {
    let keys = schema.keys();
    keys.is_some_and(|keys| keys.kind() == Kind::Text && !keys.is_optional())
}

/// The size, if the schema stands for a fixed.
fn fixed_size(schema: &Schema) -> Result<Option<usize>> {
    let is_named_bytes = schema.kind() == Kind::Bytes && schema.name().is_some();
    let Some(size) = schema.parameter(FIXED_SIZE).filter(|_| is_named_bytes) else {
        return Ok(None);
    };
    match size.parse() {
        Ok(size) if size <= MAX_FIXED_DECIMAL || schema.logical().is_none() => Ok(Some(size)),
        _ => Err(Error::new(format!("{FIXED_SIZE} is not a usable size"))),
    }
}
