//! The converter that writes JSON, with or without the value's schema.

mod write;

use klamm_api::Importance::{High, Low};
use klamm_api::{Bytes, Converter, Data, Definition, Part, Result, SettingType, Settings, Width};

const SCHEMAS: &str = "schemas.enable";

#[derive(Debug)]
pub struct JsonConverter {
    schemas: bool,
}

impl JsonConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.json.JsonConverter";
}

impl Default for JsonConverter {
    fn default() -> Self {
        Self { schemas: true }
    }
}

impl Converter for JsonConverter {
    fn definitions(&self) -> Vec<Definition> {
        vec![
            Definition::new(
                SCHEMAS,
                SettingType::Boolean,
                High,
                "Whether each value is wrapped in an object that also holds its schema.",
            )
            .with_default("true")
            .in_form("Schemas", 0, Width::Medium, "Enable Schemas"),
            Definition::new(
                "schemas.cache.size",
                SettingType::Int,
                High,
                "Has no effect, because no schemas are cached.",
            )
            .with_default("1000")
            .in_form("Schemas", 1, Width::Medium, "Schema Cache Size"),
            Definition::new(
                "schema.content",
                SettingType::String,
                High,
                "The schema of messages that are read. Has no effect on writing.",
            )
            .optional()
            .in_form("Schemas", 2, Width::Medium, "Schema Content"),
            Definition::new(
                "decimal.format",
                SettingType::String,
                Low,
                "BASE64 or NUMERIC. Has no effect, because this version has no decimals.",
            )
            .with_default("BASE64")
            .one_of(&["BASE64", "NUMERIC"])
            .in_form("Serialization", 0, Width::Medium, "Decimal Format"),
            Definition::new(
                "replace.null.with.default",
                SettingType::Boolean,
                Low,
                "Has no effect, because schemas have no default values in this version.",
            )
            .with_default("true")
            .in_form(
                "Serialization",
                1,
                Width::Medium,
                "Replace null with default",
            ),
        ]
    }

    fn configure(&mut self, _part: Part, settings: &Settings) -> Result<()> {
        for definition in self.definitions() {
            definition.read(settings)?;
        }
        self.schemas = settings.boolean(SCHEMAS)?.unwrap_or(true);
        Ok(())
    }

    fn serialize(&mut self, _topic: &str, data: Data) -> Result<Option<Bytes>> {
        // A null that has a schema is no tombstone.
        if data == Data::default() {
            return Ok(None);
        }
        let mut json = String::new();
        if self.schemas {
            write::envelope(&mut json, data.schema(), data.value())?;
        } else {
            write::payload(&mut json, data.schema(), data.value())?;
        }
        Ok(Some(json.into()))
    }
}

#[cfg(test)]
mod tests {
    use klamm_api::{Kind, Schema, Value};

    use super::*;

    fn write(schemas: bool, data: Data) -> Result<Option<Bytes>> {
        let mut converter = JsonConverter::default();
        converter.configure(
            Part::Value,
            &Settings::from_iter([(SCHEMAS, schemas.to_string())]),
        )?;
        converter.serialize("t", data)
    }

    #[test]
    fn every_type_is_written_as_in_java() {
        for (kind, value, name, payload) in [
            (Kind::Boolean, Value::Boolean(true), "boolean", "true"),
            (Kind::Int8, Value::Int8(-1), "int8", "-1"),
            (Kind::Int16, Value::Int16(300), "int16", "300"),
            (Kind::Int32, Value::Int32(70000), "int32", "70000"),
            (
                Kind::Int64,
                Value::Int64(i64::MIN),
                "int64",
                "-9223372036854775808",
            ),
            (Kind::Text, Value::Text(String::new()), "string", r#""""#),
            (
                Kind::Bytes,
                Value::Bytes(vec![0xfb, 0xff].into()),
                "bytes",
                r#""+/8=""#,
            ),
        ] {
            let typed = Data::new(Schema::new(kind), value.clone());
            let schema = format!(r#"{{"type":"{name}","optional":false}}"#);
            for (data, schema) in [(typed, &*schema), (Data::schemaless(value), "null")] {
                let envelope = format!(r#"{{"schema":{schema},"payload":{payload}}}"#);
                assert_eq!(write(true, data.clone()).unwrap().unwrap(), envelope);
                assert_eq!(write(false, data).unwrap().unwrap(), payload);
            }
        }
    }

    #[test]
    fn strings_are_escaped_as_in_java() {
        let text = Data::text("é/\"\\\u{8}\t\n\u{c}\r\0\u{1f}\u{7f}\u{2028}😀");
        let expected = concat!(
            r#""é/\"\\\b\t\n\f\r\u0000\u001F"#,
            "\u{7f}\u{2028}",
            r#"\uD83D\uDE00""#
        );
        assert_eq!(write(false, text).unwrap().unwrap(), expected);
    }

    #[test]
    fn only_a_null_without_a_schema_is_a_tombstone() {
        assert_eq!(write(true, Data::default()).unwrap(), None);
        assert_eq!(write(false, Data::default()).unwrap(), None);
        assert_eq!(write(false, Data::bytes(None)).unwrap().unwrap(), "null");
        assert_eq!(
            write(true, Data::bytes(None)).unwrap().unwrap(),
            r#"{"schema":{"type":"bytes","optional":true},"payload":null}"#
        );
    }

    #[test]
    fn a_value_must_fit_its_schema() {
        for value in [Value::Null, Value::Int32(1)] {
            assert!(write(false, Data::new(Schema::new(Kind::Int64), value)).is_err());
        }
    }

    #[test]
    fn a_bad_setting_is_refused() {
        let settings = Settings::from_iter([("decimal.format", "hex")]);
        let error = JsonConverter::default()
            .configure(Part::Key, &settings)
            .unwrap_err();
        assert!(error.to_string().starts_with("decimal.format"));
    }
}
