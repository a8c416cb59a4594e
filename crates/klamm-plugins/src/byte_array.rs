//! The converter that leaves bytes as they are.

use klamm_api::{Bytes, Converter, Error, Result, Value};

#[derive(Debug, Default)]
pub struct ByteArrayConverter;

impl ByteArrayConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";
}

impl Converter for ByteArrayConverter {
    fn serialize(&mut self, _topic: &str, value: Value) -> Result<Option<Bytes>> {
        match value {
            Value::Null => Ok(None),
            Value::Bytes(bytes) => Ok(Some(bytes)),
            _ => Err(Error::new("ByteArrayConverter takes only bytes and nulls")),
        }
    }

    fn keeps_bytes(&self) -> bool {
        true
    }
}
