//! The converter that leaves bytes as they are.

use klamm_api::{Bytes, Converter, Data, Error, Kind, Result, Value};

#[derive(Debug, Default)]
pub struct ByteArrayConverter;

impl ByteArrayConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";
}

impl Converter for ByteArrayConverter {
    fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        Ok(Data::bytes(bytes.cloned()))
    }

    fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
        let fits = data
            .schema()
            .is_none_or(|schema| schema.kind() == Kind::Bytes);
        match data.value().clone() {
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
