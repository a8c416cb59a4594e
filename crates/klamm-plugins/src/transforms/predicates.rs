//! The predicates that choose records by header, value or topic.

use std::sync::Arc;

use klamm_api::{Definition, Error, Importance, Predicate, Record, Result, SettingError, Settings};
use klamm_config::JavaRegex;

use super::support::{Cache, Setup, Test, keys};

const NAME: &str = "name";
const PATTERN: &str = "pattern";

pub struct HasHeaderKey(String);

impl Setup for HasHeaderKey {
    fn definitions() -> Vec<Definition> {
        vec![keys::string(
            NAME,
            Importance::Medium,
            "Records with a header of this name are chosen.",
        )]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self(keys::non_empty(settings, NAME)?.into()))
    }
}

impl Test for HasHeaderKey {
    fn test(&mut self, record: &Record) -> Result<bool> {
        Ok(record.headers().iter().any(|(name, _)| **name == *self.0))
    }
}

pub struct RecordIsTombstone;

impl Predicate for RecordIsTombstone {
    fn test(&mut self, record: &Record) -> Result<bool> {
        Ok(record.value().value().is_null())
    }
}

pub struct TopicNameMatches {
    regex: JavaRegex,
    answers: Cache<Arc<str>, bool>,
}

impl Setup for TopicNameMatches {
    fn definitions() -> Vec<Definition> {
        let text =
            "A Java regular expression. Records of topics whose whole name matches it are chosen.";
        vec![keys::string(PATTERN, Importance::Medium, text)]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let regex = JavaRegex::new(keys::non_empty(settings, PATTERN)?);
        Ok(Self {
            regex: regex.map_err(|error| SettingError::new(PATTERN, error.to_string()))?,
            answers: Cache::default(),
        })
    }
}

impl Test for TopicNameMatches {
    fn test(&mut self, record: &Record) -> Result<bool> {
        let topic = record.topic();
        let blame = |error| Error::new(format!("topic {topic}: {error}"));
        self.answers
            .get(topic, || self.regex.matches(topic).map_err(blame))
            .copied()
    }
}
