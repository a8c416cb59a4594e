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

    fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        Err(klamm_api::Error::new(format!(
            "cannot read {} bytes: this converter only writes",
            bytes.map_or(0, Bytes::len)
        )))
    }

    fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
        // A null that has a schema is no tombstone.
        if *data == Data::default() {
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
