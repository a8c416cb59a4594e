//! Reading, altering and resetting a connector's offsets.

mod sink;

use klamm_api::{Field, Settings, SourceOffset, SourcePartition};
use klamm_kafka::LogRecord;
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::fencing::client_settings;
use super::{Control, ControlError, Result};
use crate::guard::Fault;
use crate::store::{OffsetStore, SourceOffsets};
use crate::{PluginKind, TargetState};

/// A partition and its offset. In a change, `None` removes the offset.
#[derive(Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Offset {
    #[schema(value_type = Option<Object>)]
    pub partition: Option<Map<String, Value>>,
    #[schema(value_type = Option<Object>)]
    pub offset: Option<Map<String, Value>>,
}

impl Control {
    pub async fn offsets(&self, name: &str) -> Result<Vec<Offset>> {
        let info = self.info(name)?;
        if info.kind == Some(PluginKind::Sink) {
            return self
                .sink_offsets(name, &self.resolve(&info.settings).await?)
                .await;
        }
        let has_topics = ["topics", "topics.regex"]
            .iter()
            .any(|key| info.settings.raw(key).is_some());
        // An empty list would be taken for a sink that has consumed nothing.
        if info.kind.is_none() && has_topics {
            return Err(ControlError::BadRequest(format!(
                "This worker lacks the class of connector {name}, which may be a sink"
            )));
        }
        let clients = self.resolve(&client_settings(&info.settings)).await?;
        let (_, offsets) = self.stored_offsets(name, &clients).await?;
        let offsets = offsets.into_iter().filter_map(|(partition, offset)| {
            Some(Offset {
                partition: Some(serde_json::from_slice(partition.json()).ok()?),
                offset: serde_json::from_slice(offset.json()).ok(),
            })
        });
        Ok(offsets.collect())
    }

    /// Stores `changes`, or without any removes all offsets. Says whether the connector has vouched for the result.
    pub async fn alter_offsets(&self, name: &str, changes: Option<Vec<Offset>>) -> Result<bool> {
        let (_lock, snapshot) = self.begin_change(name).await?;
        let stored = snapshot
            .connectors
            .get(name)
            .ok_or_else(|| ControlError::not_found(name))?;
        if stored.target != TargetState::Stopped || !stored.task_settings().is_empty() {
            return Err(ControlError::BadRequest(format!(
                "Connectors must be in the STOPPED state before their offsets can be modified. This can be done for \
                 the specified connector by issuing a 'PUT' request to the '/connectors/{name}/stop' endpoint"
            )));
        }
        // A task that is still stopping would commit over the change.
        let (config, stopped_at) = (
            &self.0.config,
            stored.tasks.as_ref().map_or(-1, |tasks| tasks.version),
        );
        let mut standing = self.0.standing.subscribe();
        let stopped = standing.wait_for(|standing| {
            standing
                .term
                .as_ref()
                .is_some_and(|term| term.barrier >= stopped_at)
        });
        let limit = (config.grace + config.flush_timeout) * 2 + config.session_timeout();
        timeout(limit, stopped)
            .await
            .map(drop)
            .map_err(|_| ControlError::rebalancing())?;

        let settings = self.resolve(&stored.settings).await?;
        let (kind, class) = self.connector_class(&settings)?;
        if kind == PluginKind::Sink {
            return self
                .alter_sink_offsets(name, &class, settings, changes)
                .await;
        }
        if config.is_exactly_once() {
            self.fence_locked(name, &snapshot).await?;
        }
        let clients = client_settings(&settings);
        let (store, known) = self.stored_offsets(name, &clients).await?;
        let known = known.into_iter().map(|(partition, _)| partition);
        let changes = match changes {
            None => known.map(|partition| (partition, None)).collect(),
            Some(changes) => {
                let known: Vec<_> = known
                    .map(|partition| (serde_json::from_slice(partition.json()).ok(), partition))
                    .collect();
                changes
                    .iter()
                    .map(|change| encode(change, &known))
                    .collect::<Result<Vec<_>>>()?
            }
        };
        let vouched = self
            .0
            .guard
            .alter_source_offsets(&class, settings, changes.clone())
            .await;
        let vouched = vouched.map_err(|fault| refusal(name, fault))?;
        let records: Vec<_> = changes
            .iter()
            .map(|(partition, offset)| OffsetStore::record(name, partition, offset.as_ref()))
            .collect();
        if !records.is_empty() {
            let written = self.write_offsets(name, &clients, &store, &records).await;
            written.map_err(ControlError::Failed)?;
        }
        Ok(vouched)
    }

    async fn write_offsets(
        &self,
        name: &str,
        clients: &Settings,
        store: &SourceOffsets,
        records: &[LogRecord],
    ) -> Result<(), String> {
        let config = &self.0.config;
        let limit = config.client.request_timeout();
        let (removed, kept): (Vec<_>, Vec<_>) = records
            .iter()
            .cloned()
            .partition(|record| record.value.is_none());
        // An offset that stayed there would show through the removal.
        if let Some(secondary) = store.secondary().filter(|_| !removed.is_empty()) {
            secondary.writer().write_within(&removed, limit).await?;
        }
        match store.topic().filter(|_| config.is_exactly_once()) {
            Some(topic) => {
                let client =
                    config.connector_producer(&format!("connector-producer-{name}-0"), clients);
                let client = client.map_err(|error| error.to_string())?;
                let mut transactor = self.claim_task(&client, name, 0).await?;
                let written = transactor.write_and_commit(&topic, records, limit).await;
                written.map_err(|failure| failure.to_string())?
            }
            None => {
                store
                    .primary()
                    .writer()
                    .write_within(records, limit)
                    .await?
            }
        };
        if let Some(secondary) = store.secondary().filter(|_| !kept.is_empty())
            && let Err(cause) = secondary.writer().write_within(&kept, limit).await
        {
            tracing::warn!("the offsets of {name} are changed, but not their copies: {cause}");
        }
        Ok(())
    }

    async fn stored_offsets(
        &self,
        name: &str,
        clients: &Settings,
    ) -> Result<(SourceOffsets, Vec<(SourcePartition, SourceOffset)>)> {
        let mut waits_for = "the connector's cluster".to_owned();
        let read = async {
            let store = SourceOffsets::open(&self.0, name, clients).await?;
            waits_for = store.primary().log().to_string();
            store.read_all().await.map(|offsets| (store, offsets))
        };
        let read = timeout(self.0.config.client.request_timeout(), read).await;
        let late = |_| {
            Err(format!(
                "cannot read {waits_for} to its end: no answer within request.timeout.ms"
            ))
        };
        read.unwrap_or_else(late).map_err(ControlError::Failed)
    }
}

fn refusal(name: &str, fault: Fault) -> ControlError {
    ControlError::from_plugin(
        &format!("Cannot change the offsets of connector {name}"),
        fault,
    )
}

type Known = (Option<Map<String, Value>>, SourcePartition);

/// Tasks look offsets up by the bytes of their keys, so a partition that is stored keeps its spelling.
fn encode(change: &Offset, known: &[Known]) -> Result<(SourcePartition, Option<SourceOffset>)> {
    let partition = match (
        known.iter().find(|(fields, _)| *fields == change.partition),
        &change.partition,
    ) {
        (Some((_, stored)), _) => stored.clone(),
        (None, Some(partition)) => SourcePartition::new(&fields(partition)?),
        (None, None) => SourcePartition::from_json("null".into()),
    };
    let offset = change
        .offset
        .as_ref()
        .map(|offset| Ok::<_, ControlError>(SourceOffset::new(&fields(offset)?)));
    Ok((partition, offset.transpose()?))
}

fn fields(object: &Map<String, Value>) -> Result<Vec<(&str, Field<'_>)>> {
    let field = |(name, value)| {
        let field = match value {
            &Value::Null => Some(Field::Null),
            &Value::Bool(flag) => Some(Field::Boolean(flag)),
            Value::Number(number) => number
                .as_i64()
                .map(Field::Integer)
                .or(number.as_f64().map(Field::Float)),
            Value::String(text) => Some(Field::Text(text)),
            Value::Array(_) | Value::Object(_) => None,
        };
        let nested = || {
            ControlError::BadRequest(format!(
                "Partitions and offsets cannot be nested, and the field {name} is"
            ))
        };
        Ok((String::as_str(name), field.ok_or_else(nested)?))
    };
    object.iter().map(field).collect()
}
