//! The settings that the connector and its task share.

use klamm_api::Importance::{High, Low};
use klamm_api::{Definition, SettingError, SettingType, Settings};

const FILE: &str = "file";
const TOPIC: &str = "topic";
const BATCH_SIZE: &str = "batch.size";
const DEFAULT_BATCH_SIZE: i32 = 2000;

pub(super) struct FileConfig<'a> {
    /// `None` is standard input.
    pub(super) file: Option<&'a str>,
    pub(super) topic: &'a str,
    pub(super) batch_size: usize,
}

impl<'a> FileConfig<'a> {
    pub(super) fn parse(settings: &'a Settings) -> Result<Self, SettingError> {
        if let Some(error) = empty_topic(settings) {
            return Err(error);
        }
        let batch_size = settings.integer(BATCH_SIZE, i32::MIN..=i32::MAX)?;
        Ok(Self {
            file: settings.text(FILE).filter(|file| !file.is_empty()),
            topic: settings.required(TOPIC)?,
            // Java sets no lower bound.
            batch_size: batch_size.unwrap_or(DEFAULT_BATCH_SIZE).max(1) as usize,
        })
    }
}

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        Definition::new(
            FILE,
            SettingType::String,
            High,
            "The UTF-8 file to follow. Without it, lines come from the worker's stdin.",
        )
        .optional(),
        Definition::new(
            TOPIC,
            SettingType::String,
            High,
            "The topic that gets one record for each line.",
        ),
        Definition::new(
            BATCH_SIZE,
            SettingType::Int,
            Low,
            "How many lines one poll yields at most.",
        )
        .with_default(&DEFAULT_BATCH_SIZE.to_string()),
    ]
}

/// Has Connect's wording, which clients look for.
pub(super) fn empty_topic(settings: &Settings) -> Option<SettingError> {
    let cause = "Invalid value  for configuration topic: String must be non-empty";
    (settings.text(TOPIC) == Some("")).then(|| SettingError::new(TOPIC, cause))
}
