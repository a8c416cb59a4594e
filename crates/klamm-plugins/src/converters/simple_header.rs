//! The default converter of headers, which writes text without a schema.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_api::{Bytes, Converter, Data, Result, Value};

use super::scalar_text;

#[derive(Debug, Default)]
pub struct SimpleHeaderConverter;

impl SimpleHeaderConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.storage.SimpleHeaderConverter";
}

impl Converter for SimpleHeaderConverter {
    fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        Err(klamm_api::Error::new(format!(
            "cannot read {} bytes: this converter only writes",
            bytes.map_or(0, Bytes::len)
        )))
    }

    fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
        let text = match data.value().clone() {
            Value::Null => return Ok(None),
            Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
            value => scalar_text(value)?,
        };
        Ok(Some(text.into()))
    }
}
