//! The converter for JSON, with or without the value's schema.

mod cache;
mod read;
mod syntax;
mod write;

use klamm_api::Importance::{High, Low};
use klamm_api::{
    Bytes, Converter, Data, Definition, Part, Result, SettingError, SettingType, Settings, Width,
};

use self::read::Reader;
use self::write::Writer;

const SCHEMAS: &str = "schemas.enable";
const CACHE_SIZE: &str = "schemas.cache.size";
const CONTENT: &str = "schema.content";
const DECIMALS: &str = "decimal.format";
const DEFAULTS: &str = "replace.null.with.default";

#[derive(Default)]
pub struct JsonConverter {
    reader: Reader,
    writer: Writer,
}

#[derive(Clone, Copy)]
struct Options {
    schemas: bool,
    cache_size: usize,
    numeric_decimals: bool,
    defaults: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            schemas: true,
            cache_size: 1000,
            numeric_decimals: false,
            defaults: true,
        }
    }
}

impl JsonConverter {
    pub const CLASS: &str = "org.apache.kafka.connect.json.JsonConverter";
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
                CACHE_SIZE,
                SettingType::Int,
                High,
                "How many converted schemas are kept for reuse.",
            )
            .with_default("1000")
            .in_form("Schemas", 1, Width::Medium, "Schema Cache Size"),
            Definition::new(
                CONTENT,
                SettingType::String,
                High,
                "A schema in JSON. With schemas enabled, each whole message is read as its payload. Has no effect on writing.",
            )
            .optional()
            .in_form("Schemas", 2, Width::Medium, "Schema Content"),
            Definition::new(
                DECIMALS,
                SettingType::String,
                Low,
                "How decimals are written: BASE64 or NUMERIC. Both are read.",
            )
            .with_default("BASE64")
            .one_of(&["BASE64", "NUMERIC"])
            .in_form("Serialization", 0, Width::Medium, "Decimal Format"),
            Definition::new(
                DEFAULTS,
                SettingType::Boolean,
                Low,
                "Whether a null becomes its schema's default, in reading and in writing.",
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
        let usual = Options::default();
        let cache_size = settings.integer(CACHE_SIZE, i32::MIN..=i32::MAX)?;
        let formats = [("BASE64", false), ("NUMERIC", true)];
        let options = Options {
            schemas: settings.boolean(SCHEMAS)?.unwrap_or(usual.schemas),
            cache_size: cache_size.map_or(usual.cache_size, |size| size.max(0) as usize),
            numeric_decimals: settings.choice(DECIMALS, &formats)? == Some(true),
            defaults: settings.boolean(DEFAULTS)?.unwrap_or(usual.defaults),
        };
        let content = settings.text(CONTENT).filter(|text| !text.is_empty());
        self.reader = Reader::new(options, content)
            .map_err(|error| SettingError::new(CONTENT, error.to_string()))?;
        self.writer = Writer::new(options);
        Ok(())
    }

    fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        bytes.map_or_else(|| Ok(Data::default()), |bytes| self.reader.read(bytes))
    }

    fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
        // A null that has a schema is no tombstone.
        if data.schema().is_none() && data.value().is_null() {
            return Ok(None);
        }
        self.writer.write(data).map(Some)
    }
}
