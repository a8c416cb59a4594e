//! The settings with which a source connector's missing topics are created.

use std::sync::Arc;

use klamm_api::{SettingError, Settings};
use klamm_config::JavaRegex;
use klamm_kafka::NewTopic;

const PREFIX: &str = "topic.creation.";

#[derive(Clone)]
pub(crate) struct TopicCreation {
    groups: Vec<Group>,
    default: NewTopic,
}

#[derive(Clone)]
struct Group {
    include: JavaRegex,
    exclude: JavaRegex,
    template: NewTopic,
}

impl TopicCreation {
    /// `None` if the connector has none of these settings.
    pub fn parse(connector: &Settings) -> Result<Option<Self>, SettingError> {
        let settings = connector.under(PREFIX);
        if settings.iter().next().is_none() {
            return Ok(None);
        }
        let within = |name: &str| format!("{PREFIX}{name}.");
        let default = template(&connector.under(&within("default")), None)
            .map_err(|error| error.under(&within("default")))?;
        let names = settings
            .list("groups")
            .unwrap_or_default()
            .into_iter()
            .filter(|name| *name != "default");
        let groups = names.map(|name| {
            Group::parse(&connector.under(&within(name)), &default)
                .map_err(|error| error.under(&within(name)))
        });
        Ok(Some(Self {
            groups: groups.collect::<Result<_, _>>()?,
            default,
        }))
    }

    pub fn topic(&self, name: &Arc<str>) -> NewTopic {
        let fits = |group: &&Group| {
            group.include.matches(name) == Ok(true) && group.exclude.matches(name) == Ok(false)
        };
        let template = self
            .groups
            .iter()
            .find(fits)
            .map_or(&self.default, |group| &group.template);
        NewTopic {
            name: name.clone(),
            ..template.clone()
        }
    }
}

impl Group {
    fn parse(settings: &Settings, default: &NewTopic) -> Result<Self, SettingError> {
        let patterns = |key| {
            JavaRegex::new(&settings.list(key).unwrap_or_default().join("|"))
                .map_err(|error| SettingError::new(key, error.to_string()))
        };
        Ok(Self {
            include: patterns("include")?,
            exclude: patterns("exclude")?,
            template: template(settings, Some(default))?,
        })
    }
}

fn template(settings: &Settings, default: Option<&NewTopic>) -> Result<NewTopic, SettingError> {
    let count = |key, most: i32, inherited: Option<i32>| match settings
        .integer(key, -1..=most)?
        .or(inherited)
    {
        Some(0) => Err(SettingError::new(
            key,
            "expected at least 1, or -1 for the broker's default",
        )),
        count => count.ok_or_else(|| {
            SettingError::new(
                key,
                "this setting is required once any topic.creation setting is given",
            )
        }),
    };
    let configs = settings.iter().filter(|(key, _)| {
        !["include", "exclude", "partitions", "replication.factor"].contains(key)
    });
    Ok(NewTopic {
        name: "".into(),
        partitions: count(
            "partitions",
            i32::MAX,
            default.map(|topic| topic.partitions),
        )?,
        replication_factor: count(
            "replication.factor",
            i16::MAX.into(),
            default.map(|topic| topic.replication_factor.into()),
        )? as i16,
        configs: configs
            .map(|(key, value)| (key.to_owned(), value.trim().to_owned()))
            .collect(),
    })
}
