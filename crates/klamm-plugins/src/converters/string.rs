//! The converter that writes a value's text.

use klamm_api::{
    Bytes, Converter, Data, Definition, Error, Importance, Part, Result, SettingError, SettingType,
    Settings, Value, Width,
};

use super::charset::Charset;
use super::scalar_text;

const ENCODING: &str = "converter.encoding";

#[derive(Debug, Default)]
pub struct StringConverter(Charset);

impl StringConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.storage.StringConverter";
}

impl Converter for StringConverter {
    fn definitions(&self) -> Vec<Definition> {
        let text = "The character set: UTF-8, UTF-16, UTF-16BE, UTF-16LE, US-ASCII or ISO-8859-1.";
        vec![
            Definition::new(ENCODING, SettingType::String, Importance::High, text)
                .with_default("UTF-8")
                .in_form("", -1, Width::Medium, "Encoding"),
        ]
    }

    fn configure(&mut self, part: Part, settings: &Settings) -> Result<()> {
        // Java hands all settings to its string serializer, where these win.
        let specific = match part {
            Part::Key => "key.serializer.encoding",
            _ => "value.serializer.encoding",
        };
        let given = [specific, ENCODING]
            .into_iter()
            .find_map(|key| Some((key, settings.text(key)?)));
        if let Some((key, name)) = given {
            self.0 = Charset::named(name).map_err(|cause| SettingError::new(key, cause))?;
        }
        Ok(())
    }

    fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        Err(klamm_api::Error::new(format!(
            "cannot read {} bytes: this converter only writes",
            bytes.map_or(0, Bytes::len)
        )))
    }

    fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
        match data.value().clone() {
            Value::Null => Ok(None),
            // Java writes the array's address, such as `[B@6e9c413e`, and so loses the data.
            Value::Bytes(_) => Err(Error::new(
                "StringConverter cannot write bytes; use ByteArrayConverter",
            )),
            value => Ok(Some(self.0.encode(scalar_text(value)?).into())),
        }
    }
}
