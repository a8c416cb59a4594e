//! The transform that renames topics by a pattern.

use std::sync::Arc;

use klamm_api::{Definition, Error, Importance, Record, Result, SettingError, Settings};
use klamm_config::{GaveUp, JavaRegex};

use super::support::{Cache, Change, Setup, keys};

const REGEX: &str = "regex";
const REPLACEMENT: &str = "replacement";

type ReplaceFirst = dyn Fn(&str) -> Result<String, GaveUp>;

pub struct RegexRouter {
    regex: JavaRegex,
    replacer: Box<ReplaceFirst>,
    /// `None` for a topic that does not match.
    routes: Cache<Arc<str>, Option<Arc<str>>>,
}

impl Setup for RegexRouter {
    fn definitions() -> Vec<Definition> {
        vec![
            keys::string(
                REGEX,
                Importance::High,
                "A Java regular expression. Only topics whose whole name matches it are renamed.",
            ),
            keys::string(
                REPLACEMENT,
                Importance::High,
                "What takes the place of the match. $1 and ${name} insert groups, and a backslash escapes.",
            ),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let regex = JavaRegex::new(settings.required(REGEX)?)
            .map_err(|error| SettingError::new(REGEX, error.to_string()))?;
        let replacer = regex
            .replacer(settings.required(REPLACEMENT)?)
            .map_err(|error| SettingError::new(REPLACEMENT, error.to_string()))?;
        Ok(Self {
            regex,
            replacer: Box::new(replacer),
            routes: Cache::default(),
        })
    }
}

impl Change for RegexRouter {
    fn change(&mut self, record: &mut Record) -> Result<()> {
        let topic = record.topic();
        let blame = |error| Error::new(format!("topic {topic}: {error}"));
        let route = self.routes.get(topic, || {
            if !self.regex.matches(topic).map_err(blame)? {
                return Ok(None);
            }
            Ok(Some((self.replacer)(topic).map_err(blame)?.into()))
        })?;
        if let Some(route) = route {
            record.set_topic(route.clone());
        }
        Ok(())
    }
}
