//! A connector that a resource asks for.

use klamm_api::Settings;
use serde_json::Value;

use super::{Remark, drop_keys, ignored, settings, typed};
use crate::resource::{ConnectorSpec, KafkaConnectorSpec, State};

const RESERVED: [&str; 4] = [
    "name",
    "connector.class",
    "tasks.max",
    "connector.plugin.version",
];

/// The connectors that a mirror may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Source,
    Checkpoint,
    Heartbeat,
}

#[derive(Debug, Clone)]
pub struct Connector {
    pub name: String,
    /// Where the resource describes it.
    pub field: String,
    pub settings: Settings,
    pub state: State,
    /// How often it is restarted unasked, at most.
    pub most_restarts: i32,
    /// The ConfigMaps that its offsets are listed to and altered from.
    pub offsets_to: Option<String>,
    pub offsets_from: Option<String>,
}

impl Connector {
    /// From a `KafkaConnector`.
    pub fn parse(name: &str, spec: &Value, warnings: &mut Vec<Remark>) -> Result<Self, Remark> {
        let spec: KafkaConnectorSpec = typed(spec)?;
        Self::new(
            (name, &spec.class),
            "spec",
            &spec.connector,
            Settings::new(),
            warnings,
        )
    }

    /// The spec's own keys win over `base`.
    pub(super) fn new(
        (name, class): (&str, &str),
        field: &str,
        spec: &ConnectorSpec,
        mut base: Settings,
        warnings: &mut Vec<Remark>,
    ) -> Result<Self, Remark> {
        let mut own = settings(field, spec.config.as_ref())?;
        let why = "the resource's name and fields set these";
        drop_keys(
            &mut own,
            |key| RESERVED.contains(&key),
            (field, why),
            warnings,
        );
        base.extend(own.iter());
        base.extend([("name", name), ("connector.class", class)]);
        if class.starts_with("org.apache.kafka.connect.") {
            let unused = [("version", spec.version.is_some())];
            ignored::fields(
                field,
                &unused,
                "Kafka's connectors are built into Klamm",
                warnings,
            );
        } else {
            base.extend((spec.version.as_deref()).map(|own| ("connector.plugin.version", own)));
        }
        base.extend(spec.tasks_max.map(|most| ("tasks.max", most.to_string())));
        let restarts = spec
            .auto_restart
            .as_ref()
            .filter(|own| own.enabled != Some(false));
        Ok(Self {
            name: name.into(),
            field: field.into(),
            settings: base,
            state: spec.state.unwrap_or_default(),
            most_restarts: restarts.map_or(0, |own| own.max_restarts.unwrap_or(i32::MAX)),
            offsets_to: (spec.list_offsets.as_ref()).map(|own| own.to_config_map.name.clone()),
            offsets_from: (spec.alter_offsets.as_ref()).map(|own| own.from_config_map.name.clone()),
        })
    }
}
