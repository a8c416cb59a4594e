//! The transform that puts a record's timestamp into the name of its topic.

use std::sync::Arc;

use klamm_api::{Definition, Error, Importance, Record, Result, SettingError, Settings};

use super::date_format::DateFormat;
use super::support::{Cache, Change, Setup, keys};

const TOPIC_FORMAT: &str = "topic.format";
const TIMESTAMP_FORMAT: &str = "timestamp.format";

const DEFAULT_TOPIC: &str = "${topic}-${timestamp}";
const DEFAULT_TIMESTAMP: &str = "yyyyMMdd";

pub struct TimestampRouter {
    template: String,
    format: DateFormat,
    resolution: i64,
    /// By topic, and by the stretch of time within which the format gives one text.
    routes: Cache<(i64, Arc<str>), Arc<str>>,
}

impl Setup for TimestampRouter {
    fn definitions() -> Vec<Definition> {
        let topic = "The new name, in which ${topic} stands for the old one and ${timestamp} for the record's timestamp.";
        let timestamp = "The SimpleDateFormat pattern for the timestamp, in UTC.";
        vec![
            keys::string(TOPIC_FORMAT, Importance::High, topic).with_default(DEFAULT_TOPIC),
            keys::string(TIMESTAMP_FORMAT, Importance::High, timestamp)
                .with_default(DEFAULT_TIMESTAMP),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let format = DateFormat::new(settings.text(TIMESTAMP_FORMAT).unwrap_or(DEFAULT_TIMESTAMP))
            .map_err(|cause| SettingError::new(TIMESTAMP_FORMAT, cause))?;
        Ok(Self {
            template: settings.text(TOPIC_FORMAT).unwrap_or(DEFAULT_TOPIC).into(),
            resolution: format.resolution(),
            format,
            routes: Cache::default(),
        })
    }
}

impl Change for TimestampRouter {
    fn change(&mut self, record: &mut Record) -> Result<()> {
        let millis = record
            .timestamp()
            .ok_or_else(|| Error::new("the record has no timestamp"))?;
        let key = (millis.div_euclid(self.resolution), record.topic().clone());
        let route = self.routes.get(&key, || {
            let named = self.template.replace("${topic}", record.topic());
            Ok(named
                .replace("${timestamp}", &self.format.write(millis))
                .into())
        })?;
        record.set_topic(route.clone());
        Ok(())
    }
}
