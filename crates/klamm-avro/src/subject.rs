//! The subject under which a topic's schemas are registered.

use klamm_api::{Error, Part, Result, SettingError, Settings};

use crate::schema::{Avro, Shape};

const PACKAGE: &str = "io.confluent.kafka.serializers.subject.";

#[derive(Debug, Clone, Copy)]
pub enum Strategy {
    /// With `key` or `value`.
    Topic(&'static str),
    Record,
    TopicRecord,
}

impl Strategy {
    pub fn read(part: Part, settings: &Settings) -> Result<Self> {
        let side = match part {
            Part::Key => "key",
            Part::Value => "value",
            _ => return Err(Error::new("AvroConverter converts only keys and values")),
        };
        let key = format!("{side}.subject.name.strategy");
        let Some(class) = settings.text(&key) else {
            return Ok(Self::Topic(side));
        };
        match class.strip_prefix(PACKAGE).unwrap_or(class) {
            "TopicNameStrategy" => Ok(Self::Topic(side)),
            "RecordNameStrategy" => Ok(Self::Record),
            "TopicRecordNameStrategy" => Ok(Self::TopicRecord),
            _ => {
                let known = "TopicNameStrategy, RecordNameStrategy or TopicRecordNameStrategy";
                let cause = format!("expected {PACKAGE}{known}, found {class:?}");
                Err(SettingError::new(key, cause).into())
            }
        }
    }

    /// The subject, if the topic alone decides it.
    pub fn by_topic(self, topic: &str) -> Option<String> {
        match self {
            Self::Topic(side) => Some(format!("{topic}-{side}")),
            _ => None,
        }
    }

    pub fn subject(self, topic: &str, avro: &Avro) -> Result<String> {
        if let Some(subject) = self.by_topic(topic) {
            return Ok(subject);
        }
        let root = &avro[avro.root];
        match (self, &root.shape) {
            (Self::Record, Shape::Record(_)) => Ok(root.label().into()),
            (Self::TopicRecord, Shape::Record(_)) => Ok(format!("{topic}-{}", root.label())),
            (_, shape) => Err(Error::new(format!(
                "the subject name strategy needs a record, but the schema is of type {}",
                shape.name()
            ))),
        }
    }
}
