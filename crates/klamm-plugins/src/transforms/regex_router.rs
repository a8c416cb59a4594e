//! The transform that renames topics by a pattern.

use std::sync::Arc;

use klamm_api::{
    Definition, Error, Importance, Record, Result, SettingError, SettingType, Settings, Transform,
};
use klamm_config::{GaveUp, JavaRegex};

const REGEX: &str = "regex";
const REPLACEMENT: &str = "replacement";

#[derive(Default)]
pub struct RegexRouter {
    rule: Option<Rule>,
    /// The previous record's topic, before and after. Records come in long runs of one topic.
    last: Option<(Arc<str>, Arc<str>)>,
}

type ReplaceFirst = dyn Fn(&str) -> Result<String, GaveUp>;

struct Rule {
    regex: JavaRegex,
    replacer: Box<ReplaceFirst>,
}

impl RegexRouter {
    pub const CLASS: &str = "org.apache.kafka.connect.transforms.RegexRouter";
}

impl Rule {
    fn route(&self, topic: &Arc<str>) -> Result<Arc<str>, GaveUp> {
        Ok(if self.regex.matches(topic)? {
            (self.replacer)(topic)?.into()
        } else {
            topic.clone()
        })
    }
}

impl Transform for RegexRouter {
    fn definitions(&self) -> Vec<Definition> {
        let required =
            |key, text| Definition::new(key, SettingType::String, Importance::High, text);
        vec![
            required(
                REGEX,
                "A Java regular expression. Only topics whose whole name matches it are renamed.",
            ),
            required(
                REPLACEMENT,
                "What takes the place of the match. $1 and ${name} insert groups, and a backslash escapes.",
            ),
        ]
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        let regex = JavaRegex::new(settings.required(REGEX)?)
            .map_err(|error| SettingError::new(REGEX, error.to_string()))?;
        let replacer = regex
            .replacer(settings.required(REPLACEMENT)?)
            .map_err(|error| SettingError::new(REPLACEMENT, error.to_string()))?;
        let replacer = Box::new(replacer);
        *self = Self {
            rule: Some(Rule { regex, replacer }),
            last: None,
        };
        Ok(())
    }

    fn apply(&mut self, record: &mut Record) -> Result<klamm_api::Verdict> {
        let topic = record.topic();
        let routed = match (&self.last, &self.rule) {
            (Some((from, to)), _) if from == topic => to.clone(),
            (_, Some(rule)) => {
                let to = rule
                    .route(topic)
                    .map_err(|error| Error::new(format!("topic {topic}: {error}")))?;
                self.last = Some((topic.clone(), to.clone()));
                to
            }
            (_, None) => return Err(Error::new("RegexRouter is not configured")),
        };
        record.set_topic(routed);
        Ok(klamm_api::Verdict::Keep)
    }
}
