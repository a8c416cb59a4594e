//! The settings that only a sink connector has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_config::JavaRegex;
use klamm_kafka::MAX_TOPIC_BYTES;
use klamm_kafka::{ClientConfig, ConsumerOptions, NewTopic, Reasons, Subscription};

use super::{WorkerConfig, millis_or};

const TOPICS: &str = "topics";
const REGEX: &str = "topics.regex";
const DEAD_LETTERS: &str = "errors.deadletterqueue.topic.name";
const OVERRIDE: &str = "consumer.override.";

#[derive(Clone)]
pub(crate) struct SinkConfig {
    pub subscription: Subscription,
    pub consumer: ConsumerOptions,
    /// The consumer's own, without a prefix.
    client: Settings,
    reasons: Reasons,
    pub dead_letters: Option<DeadLetterConfig>,
    pub commit_interval: Duration,
}

#[derive(Debug, Clone)]
pub(crate) struct DeadLetterConfig {
    pub topic: NewTopic,
    pub has_context: bool,
}

impl SinkConfig {
    pub fn parse(
        worker: &WorkerConfig,
        name: &str,
        settings: &Settings,
    ) -> Result<Self, SettingError> {
        if let Some(error) = subscription_errors(settings).into_iter().next() {
            return Err(error);
        }
        let (client, consumer) = consumer(worker, name, settings)?;
        let factor = settings.integer(
            "errors.deadletterqueue.topic.replication.factor",
            -1..=i16::MAX,
        )?;
        let has_context =
            settings.boolean("errors.deadletterqueue.context.headers.enable")? == Some(true);
        let dead_letters = given(settings, DEAD_LETTERS).map(|name| DeadLetterConfig {
            topic: NewTopic {
                name: name.into(),
                partitions: 1,
                replication_factor: factor.unwrap_or(3),
                configs: BTreeMap::new(),
            },
            has_context,
        });
        Ok(Self {
            subscription: match pattern(settings)? {
                Some(regex) => {
                    Subscription::Matching(Arc::new(move |topic| regex.matches(topic) == Ok(true)))
                }
                None => Subscription::Named(topics(settings).into_iter().map(Arc::from).collect()),
            },
            consumer,
            client,
            reasons: super::reasons::of_sink(&worker.settings, settings),
            dead_letters,
            // A commit has many sinks close a file or a transaction, so this default stays Java's.
            commit_interval: millis_or(&worker.settings, "offset.flush.interval.ms", 60_000)?
                .max(Duration::from_millis(10)),
        })
    }

    /// The client of one task, with the id that Java's would have.
    pub fn client(
        &self,
        worker: &WorkerConfig,
        name: &str,
        task: usize,
    ) -> Result<ClientConfig, SettingError> {
        ClientConfig::parse(
            worker.cluster(),
            &format!("connector-consumer-{name}-{task}"),
            &self.client,
        )
        .map(|client| client.because(self.reasons.clone()))
    }
}

fn consumer(
    worker: &WorkerConfig,
    name: &str,
    settings: &Settings,
) -> Result<(Settings, ConsumerOptions), SettingError> {
    let overrides = settings.under(OVERRIDE);
    let client = worker.client_settings("consumer", &overrides);
    let blame = |error: SettingError| match overrides.raw(error.key()) {
        Some(_) => error.under(OVERRIDE),
        None => error.under("consumer."),
    };
    ClientConfig::parse(worker.cluster(), name, &client).map_err(blame)?;
    let options = ConsumerOptions::parse(&format!("connect-{name}"), &client).map_err(blame)?;
    if worker.settings.text("group.id") == Some(&options.group.id) {
        let key = if overrides.raw("group.id").is_some() {
            "consumer.override.group.id"
        } else {
            "name"
        };
        let cause = format!(
            "the consumer group {} would be the group of the workers themselves",
            options.group.id
        );
        return Err(SettingError::new(key, cause));
    }
    Ok((client, options))
}

/// What is wrong with the choice of topics. The causes have Connect's wording, which clients look for.
pub(crate) fn subscription_errors(settings: &Settings) -> Vec<SettingError> {
    let both = |cause: &str| Vec::from([TOPICS, REGEX].map(|key| SettingError::new(key, cause)));
    let (topics, dead_letters) = (topics(settings), given(settings, DEAD_LETTERS));
    let mut errors = match (topics.is_empty(), given(settings, REGEX)) {
        (false, Some(_)) => {
            both("topics and topics.regex are mutually exclusive options, but both are set.")
        }
        (true, None) => both("Must configure one of topics or topics.regex"),
        _ => Vec::new(),
    };
    let mut object = |key, cause: String| errors.push(SettingError::new(key, cause));
    let mut sorted = topics.clone();
    sorted.sort_unstable();
    if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
        object(
            TOPICS,
            "Configuration 'topics' values must not be duplicated.".into(),
        );
    } else if topics.contains(&"") {
        object(
            TOPICS,
            "Configuration 'topics' values must not be empty.".into(),
        );
    }
    for (key, names) in [
        (TOPICS, &topics[..]),
        (DEAD_LETTERS, dead_letters.as_slice()),
    ] {
        if names.iter().any(|name| name.len() > MAX_TOPIC_BYTES) {
            object(
                key,
                format!("A topic's name may have at most {MAX_TOPIC_BYTES} bytes."),
            );
        }
    }
    if let Some(name) = dead_letters.filter(|name| topics.contains(name)) {
        let list = topics.join(", ");
        object(
            TOPICS,
            format!(
                "The DLQ topic '{name}' may not be included in the list of topics ('topics=[{list}]') consumed by the connector"
            ),
        );
    }
    match (pattern(settings), dead_letters) {
        (Ok(Some(regex)), Some(name)) if regex.matches(name) == Ok(true) => {
            let text = given(settings, REGEX).unwrap_or_default();
            object(
                REGEX,
                format!(
                    "The DLQ topic '{name}' may not be matched by the regex for the topics ('topics.regex={text}') consumed by the connector"
                ),
            );
        }
        (Err(error), _) => errors.push(error),
        _ => {}
    }
    errors
}

fn given<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.text(key).filter(|text| !text.is_empty())
}

fn topics(settings: &Settings) -> Vec<&str> {
    settings.list(TOPICS).unwrap_or_default()
}

fn pattern(settings: &Settings) -> Result<Option<JavaRegex>, SettingError> {
    let compile = |text| {
        let invalid = |error| {
            format!("Invalid value {text} for configuration {REGEX}: Invalid regex: {error}")
        };
        JavaRegex::new(text).map_err(|error| SettingError::new(REGEX, invalid(error)))
    };
    given(settings, REGEX).map(compile).transpose()
}
