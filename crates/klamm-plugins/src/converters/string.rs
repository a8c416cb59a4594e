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
            Part::Value | Part::Header => "value.serializer.encoding",
        };
        let given = [specific, ENCODING]
            .into_iter()
            .find_map(|key| Some((key, settings.text(key)?)));
        if let Some((key, name)) = given {
            self.0 = Charset::named(name).map_err(|cause| SettingError::new(key, cause))?;
        }
        Ok(())
    }

    fn serialize(&mut self, _topic: &str, data: Data) -> Result<Option<Bytes>> {
        match data.into_value() {
            Value::Null => Ok(None),
            // Java writes the array's address, such as `[B@6e9c413e`, and so loses the data.
            Value::Bytes(_) => Err(Error::new(
                "StringConverter cannot write bytes; use ByteArrayConverter",
            )),
            value => Ok(Some(self.0.encode(scalar_text(value)?).into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(part: Part, settings: &[(&str, &str)], data: Data) -> Result<Option<Bytes>> {
        let mut converter = StringConverter::default();
        converter.configure(part, &settings.iter().copied().collect())?;
        converter.serialize("t", data)
    }

    #[test]
    fn scalars_are_written_as_text() {
        let write = |value| write(Part::Value, &[], Data::schemaless(value));
        assert_eq!(write(Value::Text("é".into())).unwrap().unwrap(), "é");
        assert_eq!(write(Value::Int64(-7)).unwrap().unwrap(), "-7");
        assert_eq!(write(Value::Boolean(true)).unwrap().unwrap(), "true");
        assert_eq!(write(Value::Null).unwrap(), None);
        assert!(write(Value::Bytes("x".into())).is_err());
    }

    #[test]
    fn the_encoding_of_a_part_wins() {
        let settings = [
            (ENCODING, "UTF-16LE"),
            ("key.serializer.encoding", "UTF-16BE"),
        ];
        let write = |part| write(part, &settings, Data::text("a")).unwrap().unwrap();
        assert_eq!(write(Part::Key), "\0a");
        assert_eq!(write(Part::Value), "a\0");
    }

    #[test]
    fn another_character_set_is_refused_by_name() {
        let error = write(Part::Key, &[(ENCODING, "Shift_JIS")], Data::default()).unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("converter.encoding: the character set \"Shift_JIS\"")
        );
    }
}
