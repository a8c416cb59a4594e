//! A sink connector's offsets, which are those of its consumer group.

use klamm_api::{Settings, TopicPartition};
use klamm_kafka::{Client, Code, Coordinator, Position, retry};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::Offset;
use crate::config::SinkConfig;
use crate::control::{Control, ControlError, Result};

const TOPIC: &str = "kafka_topic";
const PARTITION: &str = "kafka_partition";
const OFFSET: &str = "kafka_offset";

type Changes = Vec<(TopicPartition, Option<i64>)>;

impl Control {
    pub(super) async fn sink_offsets(
        &self,
        name: &str,
        settings: &Settings,
    ) -> Result<Vec<Offset>> {
        let list = async |group: Coordinator| group.committed(None).await;
        let offsets = self.with_group("list", name, settings, list).await?;
        let entry =
            |(partition, Position { offset, .. }): (klamm_kafka::TopicPartition, Position)| {
                Offset {
                    partition: Some(Map::from_iter([
                        (PARTITION.into(), json!(partition.partition)),
                        (TOPIC.into(), json!(partition.topic)),
                    ])),
                    offset: Some(Map::from_iter([(OFFSET.into(), json!(offset))])),
                }
            };
        Ok(offsets.into_iter().map(entry).collect())
    }

    /// Without `changes`, deletes the group.
    pub(super) async fn alter_sink_offsets(
        &self,
        name: &str,
        class: &str,
        settings: Settings,
        changes: Option<Vec<Offset>>,
    ) -> Result<bool> {
        let resets = changes.is_none();
        let changes: Changes = match changes {
            Some(changes) => changes.iter().map(parse).collect::<Result<_>>()?,
            None => {
                let list = async |group: Coordinator| group.committed(None).await;
                let known = self.with_group("list", name, &settings, list).await?;
                known
                    .keys()
                    .map(|partition| (partition.into(), None))
                    .collect()
            }
        };
        let vouched = self
            .0
            .guard
            .alter_sink_offsets(class, settings.clone(), changes.clone())
            .await;
        let vouched = vouched.map_err(|fault| super::refusal(name, fault))?;
        let moved = Vec::from_iter(
            changes
                .iter()
                .filter_map(|(partition, offset)| Some((partition.into(), (*offset)?.into()))),
        );
        let removed = Vec::from_iter(
            changes
                .iter()
                .filter(|(_, offset)| offset.is_none())
                .map(|(partition, _)| partition.into()),
        );
        let store = async |group: Coordinator| {
            if resets {
                return group.delete_group().await;
            }
            if !moved.is_empty() {
                for ((partition, _), result) in moved.iter().zip(group.commit(None, &moved).await?)
                {
                    result.map_err(|error| error.about(partition))?;
                }
            }
            match removed.is_empty() {
                true => Ok(()),
                false => group.delete_offsets(&removed).await,
            }
        };
        self.with_group(
            if resets { "reset" } else { "alter" },
            name,
            &settings,
            store,
        )
        .await
        .map(|()| vouched)
    }

    async fn with_group<T, F>(
        &self,
        doing: &str,
        name: &str,
        settings: &Settings,
        work: impl Fn(Coordinator) -> F,
    ) -> Result<T>
    where
        F: Future<Output = klamm_kafka::Result<T>>,
    {
        let worker = &self.0.config;
        let failed = |cause: &dyn std::fmt::Display| {
            format!("Failed to {doing} consumer group offsets for connector {name}: {cause}")
        };
        let configured = SinkConfig::parse(worker, name, settings)
            .and_then(|sink| Ok((worker.admin("consumer", name, settings)?, sink)));
        let (client, sink) =
            configured.map_err(|error| ControlError::BadRequest(self.scrub(failed(&error))))?;
        let (limit, client) = (client.request_timeout(), Client::new(client));
        // A partition that does not exist is the request's mistake, which no retry cures.
        let attempt = || async {
            match work(client.coordinator(&sink.consumer.group).await?).await {
                Err(error) if error.code() == Some(Code::UnknownTopicOrPartition) => Ok(Err(error)),
                done => done.map(Ok),
            }
        };
        let is_in_use = |code| {
            [
                Code::UnknownMemberId,
                Code::NonEmptyGroup,
                Code::GroupSubscribedToTopic,
            ]
            .contains(&code)
        };
        let cause = match timeout(limit, retry(format!("looking up the offsets of connector {name}"), attempt)).await {
            Ok(Ok(Ok(done))) => return Ok(done),
            Ok(Ok(Err(error))) => return Err(ControlError::BadRequest(self.scrub(failed(&error)))),
            Ok(Err(error)) if error.code().is_some_and(is_in_use) => format!(
                "the group {} still has members. A task that was killed stays one until its session times out",
                sink.consumer.group.id
            ),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "its coordinator did not answer within request.timeout.ms, so the outcome is unknown".into(),
        };
        Err(ControlError::Failed(self.scrub(failed(&cause))))
    }

    fn scrub(&self, text: String) -> String {
        self.0.resources.secrets.scrub(&text).into_owned()
    }
}

/// The messages have Connect's wording.
fn parse(change: &Offset) -> Result<(TopicPartition, Option<i64>)> {
    let refuse = |message: String| ControlError::BadRequest(message);
    let fields = change.partition.as_ref();
    let fields = fields.ok_or_else(|| {
        refuse("The partition for a sink connector offset cannot be null or missing".into())
    })?;
    let (Some(topic), Some(partition)) = (fields.get(TOPIC), fields.get(PARTITION)) else {
        return Err(refuse(format!(
            "The partition for a sink connector offset must contain the keys '{TOPIC}' and '{PARTITION}'"
        )));
    };
    if topic.is_null() || spell(topic).len() > 249 {
        return Err(refuse(
            "Kafka topic names must be valid strings and may not be null".into(),
        ));
    }
    if partition.is_null() {
        return Err(refuse(
            "Kafka partitions must be valid numbers and may not be null".into(),
        ));
    }
    let number = spell(partition).parse().ok().filter(|number| *number >= 0);
    let number = number.ok_or_else(|| refuse(format!(
        "Failed to parse the following Kafka partition value in the provided offsets: '{}'. Partition values for sink connectors need to be integers.",
        spell(partition)
    )))?;
    let offset = change.offset.as_ref().map(|fields| {
        let lacking = || refuse(format!("The offset for a sink connector should either be null or contain the key '{OFFSET}'"));
        let text = spell(fields.get(OFFSET).ok_or_else(lacking)?);
        text.parse().ok().filter(|offset| *offset >= 0).ok_or_else(|| refuse(format!(
            "Failed to parse the following Kafka offset value in the provided offsets: '{text}'. Offset values for sink connectors need to be integers."
        )))
    });
    Ok((
        TopicPartition::new(spell(topic), number),
        offset.transpose()?,
    ))
}

fn spell(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
