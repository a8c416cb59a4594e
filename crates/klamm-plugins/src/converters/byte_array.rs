//! The converter that leaves bytes as they are.

use klamm_api::{Bytes, Converter, Data, Error, Kind, Result, Value};

#[derive(Debug, Default)]
pub struct ByteArrayConverter;

impl ByteArrayConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";
}

impl Converter for ByteArrayConverter {
    fn serialize(&mut self, _topic: &str, data: Data) -> Result<Option<Bytes>> {
        let fits = data
            .schema()
            .is_none_or(|schema| *schema.kind() == Kind::Bytes);
        match data.into_value() {
            Value::Null if fits => Ok(None),
            Value::Bytes(bytes) if fits => Ok(Some(bytes)),
            _ => Err(Error::new(
                "ByteArrayConverter takes only bytes; other types need a converter such as StringConverter or JsonConverter",
            )),
        }
    }

    fn keeps_bytes(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use klamm_api::Schema;

    use super::*;

    #[test]
    fn only_bytes_and_their_nulls_pass() {
        let write = |data| ByteArrayConverter.serialize("t", data);
        assert_eq!(write(Data::bytes(Some("x".into()))).unwrap().unwrap(), "x");
        assert_eq!(write(Data::bytes(None)).unwrap(), None);
        assert_eq!(write(Data::default()).unwrap(), None);
        assert!(write(Data::text("x")).is_err());
        assert!(write(Data::schemaless(Value::Int8(1))).is_err());
        assert!(write(Data::new(Schema::new(Kind::Text).optional(), Value::Null)).is_err());
    }
}
