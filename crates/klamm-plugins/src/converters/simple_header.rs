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
    fn serialize(&mut self, _topic: &str, data: Data) -> Result<Option<Bytes>> {
        let text = match data.into_value() {
            Value::Null => return Ok(None),
            Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
            value => scalar_text(value)?,
        };
        Ok(Some(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_bare_and_bytes_are_base64() {
        let write = |value| {
            SimpleHeaderConverter
                .serialize("t", Data::schemaless(value))
                .unwrap()
        };
        assert_eq!(write(Value::Text("\"é\\".into())).unwrap(), "\"é\\");
        assert_eq!(
            write(Value::Bytes(vec![0xfb, 0xff].into())).unwrap(),
            "+/8="
        );
        assert_eq!(write(Value::Int8(-1)).unwrap(), "-1");
        assert_eq!(write(Value::Boolean(false)).unwrap(), "false");
        assert_eq!(write(Value::Null), None);
    }
}
