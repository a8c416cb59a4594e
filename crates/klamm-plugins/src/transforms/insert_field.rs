//! The transform that adds fields with a record's topic, partition, offset or timestamp, or with fixed text.

use std::sync::Arc;

use klamm_api::{
    Definition, Error, Importance, Record, Result, Schema, SettingError, Settings, Text, Value,
};

use super::support::{Cache, Edit, Setup, Side, fields, keys};

const STATIC_VALUE: &str = "static.value";

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Topic,
    Partition,
    Offset,
    Timestamp,
    Static,
}

const SOURCES: [(Source, &str, &str); 5] = [
    (Source::Topic, "topic.field", "the topic"),
    (Source::Partition, "partition.field", "the partition"),
    (
        Source::Offset,
        "offset.field",
        "the offset, which only sinks and mirrors have",
    ),
    (Source::Timestamp, "timestamp.field", "the timestamp"),
    (Source::Static, "static.field", STATIC_VALUE),
];

pub struct InsertField {
    additions: Vec<(Source, Text, Schema)>,
    fixed: Text,
    use_defaults: bool,
    schemas: Cache<Schema, Schema>,
    topics: Cache<Arc<str>, Text>,
}

impl Source {
    fn schema(self) -> Schema {
        match self {
            Self::Topic | Self::Static => Schema::TEXT,
            Self::Partition => Schema::INT32,
            Self::Offset => Schema::INT64,
            Self::Timestamp => Schema::timestamp(),
        }
    }
}

impl Setup for InsertField {
    fn definitions() -> Vec<Definition> {
        let optional = |key, text: &str| keys::string(key, Importance::Medium, text).optional();
        let field = |(_, key, what)| {
            optional(
                key,
                &format!(
                    "The name of a new field for {what}. With ! after it, the field is required."
                ),
            )
        };
        let others = [
            optional(STATIC_VALUE, "The text for static.field."),
            keys::defaults_definition(),
        ];
        SOURCES.map(field).into_iter().chain(others).collect()
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let addition = |(source, key, _): (Source, _, _)| {
            let text = settings.text(key)?;
            let name = text.strip_suffix(['!', '?']).unwrap_or(text);
            Some((
                source,
                name.into(),
                source.schema().with_optional(!text.ends_with('!')),
            ))
        };
        let additions = Vec::from_iter(SOURCES.into_iter().filter_map(addition));
        let fixed = match additions.last() {
            Some((Source::Static, ..)) => settings.required(STATIC_VALUE)?.into(),
            Some(_) => Text::default(),
            None => {
                let [first, others @ ..] = SOURCES.map(|(_, key, _)| key);
                return Err(SettingError::new(
                    first,
                    format!("set this or one of {}", others.join(", ")),
                ));
            }
        };
        Ok(Self {
            additions,
            fixed,
            use_defaults: keys::uses_defaults(settings)?,
            schemas: Cache::default(),
            topics: Cache::default(),
        })
    }
}

impl Edit for InsertField {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        if side.of(record).value().is_null() {
            return Ok(());
        }
        let added = self.values(record)?.into_iter().take(self.additions.len());
        let data = side.of(record);
        if let Some(map) = fields::schemaless_map(data) {
            for ((_, name, _), value) in self.additions.iter().zip(added) {
                match value {
                    Value::Null => None,
                    Value::Timestamp(millis) => map.insert(name.clone(), millis),
                    _ => map.insert(name.clone(), value),
                };
            }
            return Ok(());
        }
        let from = fields::struct_schema(data)?;
        let schema = self.schemas.get(from, || {
            let new = self
                .additions
                .iter()
                .map(|(_, name, schema)| (name.clone(), schema.clone()));
            fields::derive(from, from.fields().iter().map(fields::parts).chain(new))
        })?;
        if self.use_defaults {
            fields::fill_defaults(data);
        }
        fields::rebuild(data, schema, |values| {
            values.reserve_exact(added.len());
            for ((_, name, schema), value) in self.additions.iter().zip(added) {
                if value.is_null() && !schema.is_optional() {
                    let lack =
                        Error::new("the field is required, but the record has no value for it");
                    return Err(fields::blame(name)(lack));
                }
                values.push(value);
            }
            Ok(())
        })
    }
}

impl InsertField {
    /// The value of each addition, and then nulls.
    fn values(&mut self, record: &Record) -> Result<[Value; SOURCES.len()]> {
        let mut values: [Value; SOURCES.len()] = Default::default();
        for (value, (source, name, _)) in values.iter_mut().zip(&self.additions) {
            let no_offset = || {
                fields::blame(name)(Error::new(
                    "only the records of sinks and mirrors have an offset",
                ))
            };
            let topic = record.topic();
            *value = match source {
                Source::Topic => self
                    .topics
                    .get(topic, || Ok(Text::from(&**topic)))?
                    .clone()
                    .into(),
                Source::Partition => record.partition().into(),
                Source::Offset => record.offset().ok_or_else(no_offset)?.into(),
                Source::Timestamp => record.timestamp().map(Value::Timestamp).into(),
                Source::Static => self.fixed.clone().into(),
            };
        }
        Ok(values)
    }
}
