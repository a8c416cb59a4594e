//! The default converter of headers, which writes text and infers a type from it.

use klamm_api::{Bytes, Converter, Data, Result, Value};

use super::charset::Charset;
use super::output::Output;
use crate::text;

#[derive(Debug, Default)]
pub struct SimpleHeaderConverter(Output);

impl SimpleHeaderConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.storage.SimpleHeaderConverter";
}

impl Converter for SimpleHeaderConverter {
    fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        match bytes {
            Some(bytes) => text::try_infer(&Charset::Utf8.decode(bytes)),
            None => Ok(Data::default()),
        }
    }

    fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
        Ok(match data.value() {
            Value::Null => None,
            Value::Text(text) => Some(self.0.share(text)),
            value => Some(text::header(data.schema(), value)?.into()),
        })
    }
}
