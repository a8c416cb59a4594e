//! The converter that writes any value as text, and reads strings.

use klamm_api::{
    Bytes, Converter, Data, Definition, Importance, Part, Result, Schema, SettingError,
    SettingType, Settings, Value, Width,
};

use super::charset::Charset;
use super::output::Output;
use crate::text;

const ENCODING: &str = "converter.encoding";

#[derive(Debug, Default)]
pub struct StringConverter {
    writes: Charset,
    reads: Charset,
    output: Output,
}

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
        // Java hands all settings to its string serializer and deserializer, where their own keys win.
        let part = if part == Part::Key { "key" } else { "value" };
        let charset = |role: &str| {
            let specific = format!("{part}.{role}.encoding");
            let given = [&specific, ENCODING]
                .into_iter()
                .find_map(|key| Some((key, settings.text(key)?)));
            given.map_or(Ok(Charset::Utf8), |(key, name)| {
                Charset::named(name).map_err(|cause| SettingError::new(key, cause))
            })
        };
        (self.writes, self.reads) = (charset("serializer")?, charset("deserializer")?);
        Ok(())
    }

    fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        let text = bytes.map(|bytes| self.reads.decode(bytes));
        Ok(Data::new(Schema::TEXT.optional(), text))
    }

    fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
        Ok(Some(match (data.value(), self.writes) {
            (Value::Null, _) => return Ok(None),
            (Value::Text(text), Charset::Utf8) => self.output.share(text),
            (value, Charset::Utf8) => self.output.text(|out| text::plain(out, value))?,
            (value, charset) => {
                let mut out = String::new();
                text::plain(&mut out, value)?;
                charset.encode(out).into()
            }
        }))
    }
}
