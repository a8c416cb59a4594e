//! The converter that leaves bytes as they are.

use klamm_api::{Bytes, Converter, Data, Error, Kind, Part, Result, Settings, Value};

use crate::text;

#[derive(Debug, Default)]
pub struct ByteArrayConverter {
    /// A transform may add a header of any type beside those of a mirror, which must stay as they are.
    writes_text: bool,
}

impl ByteArrayConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";
}

impl Converter for ByteArrayConverter {
    fn configure(&mut self, part: Part, _settings: &Settings) -> Result<()> {
        self.writes_text = part == Part::Header;
        Ok(())
    }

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
            Value::Null if self.writes_text => Ok(None),
            value if self.writes_text && !matches!(value, Value::Bytes(_)) => {
                Ok(Some(text::header(data.schema(), &value)?.into()))
            }
            _ => Err(Error::new(
                "ByteArrayConverter takes only bytes; other types need a converter such as StringConverter or JsonConverter",
            )),
        }
    }

    fn keeps_bytes(&self) -> bool {
        true
    }
}
