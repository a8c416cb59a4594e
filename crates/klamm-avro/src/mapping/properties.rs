//! The properties that an Avro type gets from its Connect schema, in the order of Confluent's converter.

use klamm_api::{Error, Kind, Logical, Result, Schema};

use super::{
    CONNECT_DEFAULT, CONNECT_DOC, CONNECT_NAME, CONNECT_PARAMETERS, CONNECT_TYPE, CONNECT_VERSION,
    FIELD_DEFAULT, OTHER_LOGICAL, Options, PRECISION, SHARED_PREFIX, USUAL_PRECISION, default,
};
use crate::schema::Members;

pub fn of(schema: &Schema, options: Options) -> Result<Members> {
    let mut all = Members::default();
    if schema.logical() == Some(Logical::Decimal) {
        let scale = schema.scale().map(i64::from);
        let precision = (schema.parameter(PRECISION)).map_or(Ok(USUAL_PRECISION), str::parse);
        let (Some(scale), Ok(precision)) = (scale, precision) else {
            return Err(Error::new(
                "a decimal's scale and precision must be whole numbers",
            ));
        };
        all.add("scale", scale);
        all.add("precision", precision);
    }
    if options.metadata {
        all.add_some(CONNECT_DOC, schema.doc());
        all.add_some(CONNECT_VERSION, schema.version().map(i64::from));
        all.add_some(CONNECT_PARAMETERS, parameters(schema));
        if schema.parameter(FIELD_DEFAULT).is_none() {
            let default = default::spell(schema, options)?;
            all.add_some(CONNECT_DEFAULT, default.map(|own| own.json));
        }
        all.add_some(CONNECT_NAME, schema.name());
        if matches!(schema.kind(), Kind::Int8 | Kind::Int16) {
            all.add(CONNECT_TYPE, schema.kind().name());
        }
    }
    let logical = match schema.logical() {
        Some(Logical::Decimal) => Some("decimal"),
        Some(Logical::Date) => Some("date"),
        Some(Logical::Time) => Some("time-millis"),
        Some(Logical::Timestamp) => Some("timestamp-millis"),
        _ => schema.parameter(OTHER_LOGICAL),
    };
    all.add_some("logicalType", logical);
    let shared = |(name, _): &(&str, &str)| name.starts_with(SHARED_PREFIX);
    all.append(schema.parameters().filter(shared).collect());
    Ok(all)
}

/// The value of `connect.parameters`, unless it would be empty.
pub fn parameters(schema: &Schema) -> Option<Members> {
    let kept = |(name, _): &(&str, &str)| ![FIELD_DEFAULT, OTHER_LOGICAL].contains(name);
    let all: Members = schema.parameters().filter(kept).collect();
    (all.iter().len() > 0).then_some(all)
}
